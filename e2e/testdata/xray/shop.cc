// Writes an XRay log. Usage: shop MODE CONFIG THREADS ORDERS
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define TRACED [[clang::xray_always_instrument, gnu::noinline]]

static thread_local volatile long total;

namespace shop {

TRACED void work(int steps) {
  for (int i = 0; i < steps; i++) total = total + i;
}

TRACED long price(int items) {
  if (items < 2) return items;
  long sum = price(items - 1) + price(items - 2);
  total = sum;
  return sum;
}

template <typename T> TRACED T charge(T amount) {
  work(3000);
  total = amount;
  return amount;
}

TRACED long pay(long amount) { [[clang::musttail]] return charge(amount + 1); }

[[clang::xray_log_args(1)]] TRACED void reserve(long item) {
  work(100);
  total = item;
}

TRACED void lookUp(long item) {
  if (item >= 0) throw item;
}

TRACED void restock(long item) {
  lookUp(item);
  total = 1;
}

TRACED void tryRestock(long item) {
  try {
    restock(item);
  } catch (long) {
    total = 2;
  }
}

// Clang 14's event handlers assume a stack alignment that holds for a custom
// event only in a function that calls others, and for a typed one only in a leaf.
TRACED void announce() {
  work(1);
  __xray_customevent("order placed", 12);
  total = 3;
}

#ifdef TYPED // llvm-xray refuses a binary that has a typed event.
TRACED void audit() {
  __xray_typedevent(7, "audited", 7);
  total = 4;
}
#else
static void audit() {}
#endif

TRACED void order(long number) {
  total = price(5);
  reserve(number);
  total = pay(number);
  announce();
  audit();
  if (number % 8 == 7) tryRestock(number);
  total = 5;
}

TRACED void serve(long orders) {
  for (long i = 0; i < orders; i++) order(i);
  total = 6;
}

} // namespace shop

// The runtime counts CPU ticks only where sysfs gives their frequency, and
// otherwise reads the wall clock. The program is linked with --wrap=open, so that
// the variable TSC_KHZ decides which it is, on any machine.
extern "C" int __real_open(const char *path, int flags, mode_t mode);
extern "C" int __wrap_open(const char *path, int flags, mode_t mode) {
  if (!strstr(path, "/cpu/cpu0/")) return __real_open(path, flags, mode);
  const char *khz = getenv("TSC_KHZ");
  if (!khz) return -1;
  int fd = memfd_create("khz", 0);
  return pwrite(fd, khz, strlen(khz), 0) < 0 ? -1 : fd;
}

int main(int argc, char **argv) {
  if (argc < 5 || __xray_log_select_mode(argv[1]) != XRAY_REGISTRATION_OK ||
      __xray_log_init_mode(argv[1], argv[2]) != XRAY_LOG_INITIALIZED)
    return 2;
  __xray_patch();
  std::vector<std::thread> threads;
  for (int i = 0; i < atoi(argv[3]); i++) threads.emplace_back(shop::serve, atol(argv[4]));
  for (auto &thread : threads) thread.join();
  __xray_log_finalize();
  __xray_log_flushLog();
}
