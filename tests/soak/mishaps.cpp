// Preloaded into a process, this moves its wall clock and fills its disk, as the file that ROWCAST_MISHAPS names says.
// Only writes at an offset fail, which is how both databases write.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

enum class Disk : std::uint8_t { roomy, cannot_grow, cannot_write };

struct Mishaps {
    std::int32_t clock_seconds;
    Disk disk;
};

const volatile Mishaps& mishaps() {
    static const void* const shared = [] {
        const char* path = std::getenv("ROWCAST_MISHAPS");
        return ::mmap(nullptr, sizeof(Mishaps), PROT_READ, MAP_SHARED, ::open(path != nullptr ? path : "", O_RDONLY),
                      0);
    }();
    return *static_cast<const volatile Mishaps*>(shared);
}

template <class Function>
Function* next(Function* /*replacement*/, const char* name) {
    return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

bool lacks_room(int file, off_t offset) {
    struct stat status{};
    const Disk disk = mishaps().disk;
    if (disk == Disk::roomy || (disk == Disk::cannot_grow && ::fstat(file, &status) == 0 && offset < status.st_size)) {
        return false;
    }
    errno = ENOSPC;
    return true;
}

}  // namespace

extern "C" {

int moved_clock_gettime(clockid_t clock, timespec* now) __asm__("clock_gettime");
int moved_gettimeofday(timeval* now, void* zone) __asm__("gettimeofday");
time_t moved_time(time_t* now) __asm__("time");
ssize_t full_pwrite(int file, const void* bytes, size_t size, off_t offset) __asm__("pwrite");
ssize_t full_pwrite64(int file, const void* bytes, size_t size, off_t offset) __asm__("pwrite64");
ssize_t full_pwritev(int file, const void* parts, int count, off_t offset) __asm__("pwritev");

int moved_clock_gettime(clockid_t clock, timespec* now) {
    static auto* const real = next(moved_clock_gettime, "clock_gettime");
    const int result = real(clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? mishaps().clock_seconds : 0;
    return result;
}

int moved_gettimeofday(timeval* now, void* zone) {
    static auto* const real = next(moved_gettimeofday, "gettimeofday");
    const int result = real(now, zone);
    now->tv_sec += mishaps().clock_seconds;
    return result;
}

time_t moved_time(time_t* now) {
    timespec exact{};
    moved_clock_gettime(CLOCK_REALTIME, &exact);
    return now != nullptr ? *now = exact.tv_sec : exact.tv_sec;
}

ssize_t full_pwrite(int file, const void* bytes, size_t size, off_t offset) {
    static auto* const real = next(full_pwrite, "pwrite");
    return lacks_room(file, offset) ? -1 : real(file, bytes, size, offset);
}

ssize_t full_pwrite64(int file, const void* bytes, size_t size, off_t offset) {
    return full_pwrite(file, bytes, size, offset);
}

ssize_t full_pwritev(int file, const void* parts, int count, off_t offset) {
    static auto* const real = next(full_pwritev, "pwritev");
    return lacks_room(file, offset) ? -1 : real(file, parts, count, offset);
}
}
