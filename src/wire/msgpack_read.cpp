#include <msgpuck.h>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/time.hpp"
#include "wire/msgpack.hpp"

namespace rowcast::msgpack {
namespace {

[[noreturn]] void malformed(std::string_view why) {
    fail(ErrorKind::value, "the MessagePack value {}", why);
}

/// msgpuck checks no bounds, so it reads a copy whose padding holds any header, and each step is checked afterwards.
class Unpacker {
public:
    explicit Unpacker(std::string_view bytes)
        : copy_(std::string{bytes}.append(16, '\0')), at_(copy_.data()), end_(at_ + bytes.size()) {}

    std::string read_all(int depth) {
        read_value(depth);
        if (at_ != end_) {
            malformed(at_ < end_ ? "has bytes after its end" : "is cut short");
        }
        return std::move(out_);
    }

private:
    std::string_view take(std::size_t size) {
        if (at_ > end_ || size > static_cast<std::size_t>(end_ - at_)) {
            malformed("is cut short");
        }
        return {std::exchange(at_, at_ + size), size};
    }

    void read_value(int room) {
        take(1);
        switch (mp_typeof(*--at_)) {
        case MP_NIL:
            mp_decode_nil(&at_);
            out_ += "null";
            break;
        case MP_BOOL:
            out_ += mp_decode_bool(&at_) ? "true" : "false";
            break;
        case MP_UINT:
            out_ += std::to_string(mp_decode_uint(&at_));
            break;
        case MP_INT:
            out_ += std::to_string(mp_decode_int(&at_));
            break;
        case MP_FLOAT:
            json::append_real(out_, mp_decode_float(&at_));
            break;
        case MP_DOUBLE:
            json::append_real(out_, mp_decode_double(&at_));
            break;
        case MP_STR:
            json::append_quoted(out_, take(mp_decode_strl(&at_)));
            break;
        case MP_BIN:
            append_base64_string(out_, take(mp_decode_binl(&at_)));
            break;
        case MP_ARRAY:
            read_container(mp_decode_array(&at_), false, room);
            break;
        case MP_MAP:
            read_container(mp_decode_map(&at_), true, room);
            break;
        default:
            read_timestamp();
        }
    }

    void read_container(std::uint32_t size, bool is_map, int room) {
        if (room <= 0) {
            malformed("is nested too deep");
        }
        out_ += is_map ? '{' : '[';
        for (std::uint32_t index = 0; index < size; ++index) {
            out_.append(index > 0 ? 1 : 0, ',');
            if (is_map) {
                const std::size_t start = out_.size();
                read_value(0);
                out_ += out_[start] == '"' ? ":" : "\":";
                out_.insert(start, out_[start] == '"' ? 0 : 1, '"');
            }
            read_value(room - 1);
        }
        out_ += is_map ? '}' : ']';
    }

    void read_timestamp() {
        const auto starts = [this](std::string_view header) {
            const bool found = std::string_view{at_, header.size()} == header;
            at_ += found ? header.size() : 0;
            return found;
        };
        std::int64_t seconds = 0;
        std::uint64_t nanoseconds = 0;
        if (starts("\xD6\xFF")) {
            seconds = mp_load_u32(&at_);
        } else if (starts("\xD7\xFF")) {
            const std::uint64_t both = mp_load_u64(&at_);
            seconds = static_cast<std::int64_t>(both & ((std::uint64_t{1} << 34U) - 1));
            nanoseconds = both >> 34U;
        } else if (starts("\xC7\x0C\xFF")) {
            nanoseconds = mp_load_u32(&at_);
            seconds = static_cast<std::int64_t>(mp_load_u64(&at_));
        } else {
            malformed("has an extension type other than the timestamp");
        }
        if (nanoseconds >= 1'000'000'000 || seconds < -62'135'596'800 || seconds >= 253'402'300'800) {
            malformed("has a timestamp outside the years 1 to 9999");
        }
        append_time(out_ += '"',
                    Timestamp{std::chrono::seconds{seconds} + std::chrono::microseconds{nanoseconds / 1000}});
        out_ += '"';
    }

    std::string copy_;
    const char* at_;
    const char* end_;
    std::string out_;
};

}  // namespace

std::string to_json(std::string_view bytes, int depth) {
    return Unpacker{bytes}.read_all(depth);
}

}  // namespace rowcast::msgpack
