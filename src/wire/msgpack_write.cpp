#include <msgpuck.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "wire/msgpack.hpp"

namespace rowcast::msgpack {
namespace {

template <class... Value>
void put(std::string& out, char* (*encode)(char*, Value...), std::type_identity_t<Value>... value) {
    std::array<char, 9> bytes{};
    out.append(bytes.data(), encode(bytes.data(), value...));
}

void append_timestamp(std::string& out, Moment moment) {
    out += "\xC7\x0C\xFF";
    put(out, mp_store_u32, static_cast<std::uint32_t>(moment.nanoseconds));
    put(out, mp_store_u64, static_cast<std::uint64_t>(moment.seconds));
}

void append_number(std::string& out, std::string_view token) {
    if (const auto whole = parse_number<std::uint64_t>(token)) {
        append_unsigned(out, *whole);
    } else if (const auto negative = parse_number<std::int64_t>(token); negative.value_or(0) < 0) {
        put(out, mp_encode_int, *negative);
    } else if (const auto real = as_exact_double(token)) {
        put(out, mp_encode_double, *real);
    } else {
        append_string(out, token);
    }
}

class Packer final : public json::Visitor {
public:
    Packer(std::string& out, Marks marks) : out_(out), marks_(marks) {}

    void open(bool is_object) override {
        count_item();
        containers_.push_back({out_.size(), is_object});
        out_ += '\0';
    }

    void close() override {
        const Container& container = containers_.back();
        std::string header;
        (container.is_object ? append_map_header : append_array_header)(header, container.size);
        out_.replace(container.start, 1, header);
        containers_.pop_back();
    }

    void name(std::string_view text) override { append_string(out_, text); }

    void string(std::string_view text, std::size_t offset) override {
        count_item();
        if (const auto bytes = std::ranges::binary_search(marks_.bytes, offset) ? from_base64(text) : std::nullopt) {
            put(out_, mp_encode_binl, static_cast<std::uint32_t>(bytes->size()));
            out_ += *bytes;
        } else if (const auto time =
                       std::ranges::binary_search(marks_.times, offset) ? parse_instant(text) : std::nullopt) {
            append_timestamp(out_, *time);
        } else {
            append_string(out_, text);
        }
    }

    void word(std::string_view token, std::size_t /*offset*/) override {
        count_item();
        if (token == "null") {
            append_nil(out_);
        } else if (token == "true" || token == "false") {
            append_bool(out_, token == "true");
        } else {
            append_number(out_, token);
        }
    }

private:
    struct Container {
        std::size_t start;
        bool is_object;
        std::uint32_t size = 0;
    };

    void count_item() {
        if (!containers_.empty()) {
            ++containers_.back().size;
        }
    }

    std::string& out_;
    Marks marks_;
    std::vector<Container> containers_;
};

}  // namespace

void append_json(std::string& out, std::string_view json, Marks marks) {
    // A document that wraps a value of the greatest depth is a little deeper.
    Packer packer{out, marks};
    if (const auto problem = json::walk(json, packer, json::max_depth + 8)) {
        fail(ErrorKind::value, "the value {}", *problem);
    }
}

void append_array_header(std::string& out, std::uint32_t size) {
    put(out, mp_encode_array, size);
}

void append_map_header(std::string& out, std::uint32_t size) {
    put(out, mp_encode_map, size);
}

void append_unsigned(std::string& out, std::uint64_t number) {
    put(out, mp_encode_uint, number);
}

void append_string(std::string& out, std::string_view text) {
    put(out, mp_encode_strl, static_cast<std::uint32_t>(text.size()));
    out += text;
}

void append_nil(std::string& out) {
    put(out, mp_encode_nil);
}

void append_bool(std::string& out, bool value) {
    put(out, mp_encode_bool, value);
}

}  // namespace rowcast::msgpack
