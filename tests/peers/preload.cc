// Gives the process that loads it a clock that is CLOCK_AHEAD seconds ahead. Its write to a file number KILL_AT kills
// it, and from number FULL_AT on the disk is full. At its end it copies its memory figures to the file STATUS_TO.
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))

static long setting(const char* name) { return getenv(name) ? atol(getenv(name)) : 0; }

static std::atomic<long> writes;

static bool is_full(int descriptor) {
  struct stat file;
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return false;
  long number = ++writes;
  if (number == setting("KILL_AT")) raise(SIGKILL);
  if (!setting("FULL_AT") || number < setting("FULL_AT")) return false;
  errno = ENOSPC;
  return true;
}

extern "C" ssize_t write(int to, const void* bytes, size_t length) {
  return is_full(to) ? -1 : REAL(write)(to, bytes, length);
}

// A disk that fills takes the first part of what makes a file longer.
extern "C" ssize_t pwrite64(int to, const void* bytes, size_t length, off64_t place) {
  if (is_full(to)) return -1;
  struct stat file;
  bool is_cut = writes + 1 == setting("FULL_AT") && fstat(to, &file) == 0 && place >= file.st_size;
  return REAL(pwrite64)(to, bytes, is_cut ? (length + 1) / 2 : length, place);
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = REAL(clock_gettime);
  static const long ahead = setting("CLOCK_AHEAD");
  int result = real(clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += ahead;
  return result;
}

__attribute__((constructor)) static void spare_children() { unsetenv("LD_PRELOAD"); }

__attribute__((destructor)) static void copy_status() {
  FILE* to = getenv("STATUS_TO") ? fopen(getenv("STATUS_TO"), "w") : nullptr;
  if (!to) return;
  char text[4096];
  fwrite(text, 1, fread(text, 1, sizeof text, fopen("/proc/self/status", "r")), to);
  fclose(to);
}
