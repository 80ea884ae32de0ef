//! An issue, or a file that a user hands in.

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Report {
    /// The number; a plain file has none.
    pub number: Option<u64>,
    /// The URL, or else the file that the report came from.
    pub source: String,
    pub title: String,
    /// Markdown. A script or notebook is wrapped in a fence.
    pub body: String,
    pub labels: Vec<String>,
}
