//! The one provider of TLS.

/// reqwest needs this before its first client.
#[expect(deprecated, reason = "ring has no post-quantum exchange, but the other provider adds minutes to the build")]
pub(crate) fn install() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
