#define ZLIB_CONST

#include <brotli/encode.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include "base/errors.hpp"
#include "relay/formats/formats.hpp"

namespace rowcast {
namespace {

/// Lets `write` fill up to `bound` more bytes of `out`. It returns how many it did, or nothing if it failed.
void append_frame(std::string& out, std::size_t bound, auto write) {
    const std::size_t start = out.size();
    out.resize(start + bound);
    const std::optional<std::size_t> size = write(reinterpret_cast<std::uint8_t*>(&out[start]), bound);
    if (!size) {
        fail(ErrorKind::handler, "Could not compress a body.");
    }
    out.resize(start + *size);
}

const std::uint8_t* bytes_of(std::string_view body) {
    return reinterpret_cast<const std::uint8_t*>(body.data());
}

class Gzip final : public Compressor {
public:
    Gzip() {
        constexpr int window_with_gzip_frame = 15 + 16;
        if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_with_gzip_frame, 8, Z_DEFAULT_STRATEGY) !=
            Z_OK) {
            throw std::bad_alloc{};
        }
    }
    Gzip(const Gzip&) = delete;
    Gzip& operator=(const Gzip&) = delete;
    ~Gzip() override { deflateEnd(&stream_); }

    std::string_view compress(std::string_view body, std::string& out) override {
        deflateReset(&stream_);
        append_frame(out, deflateBound(&stream_, body.size()), [&](std::uint8_t* frame, std::size_t room) {
            stream_.next_in = bytes_of(body);
            stream_.avail_in = static_cast<uInt>(body.size());
            stream_.next_out = frame;
            stream_.avail_out = static_cast<uInt>(room);
            const bool whole = deflate(&stream_, Z_FINISH) == Z_STREAM_END && stream_.total_in == body.size();
            return whole ? std::optional{stream_.total_out} : std::nullopt;
        });
        return "gzip";
    }

private:
    z_stream stream_{};
};

class Zstd final : public Compressor {
public:
    Zstd() {
        if (!context_) {
            throw std::bad_alloc{};
        }
    }

    std::string_view compress(std::string_view body, std::string& out) override {
        append_frame(out, ZSTD_compressBound(body.size()), [&](std::uint8_t* frame, std::size_t room) {
            const std::size_t size = ZSTD_compress2(context_.get(), frame, room, body.data(), body.size());
            return ZSTD_isError(size) == 0 ? std::optional{size} : std::nullopt;
        });
        return "zstd";
    }

private:
    std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), &ZSTD_freeCCtx};
};

class Lz4 final : public Compressor {
public:
    std::string_view compress(std::string_view body, std::string& out) override {
        append_frame(out, LZ4F_compressFrameBound(body.size(), nullptr), [&](std::uint8_t* frame, std::size_t room) {
            const std::size_t size = LZ4F_compressFrame(frame, room, body.data(), body.size(), nullptr);
            return LZ4F_isError(size) == 0 ? std::optional{size} : std::nullopt;
        });
        return "lz4";
    }
};

class Brotli final : public Compressor {
public:
    std::string_view compress(std::string_view body, std::string& out) override {
        // The library's default is meant for files that are compressed once.
        constexpr int quality = 4;
        append_frame(out, BrotliEncoderMaxCompressedSize(body.size()), [&](std::uint8_t* frame, std::size_t size) {
            const bool done = BrotliEncoderCompress(quality, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, body.size(),
                                                    bytes_of(body), &size, frame) == BROTLI_TRUE;
            return done ? std::optional{size} : std::nullopt;
        });
        return "br";
    }
};

}  // namespace

std::shared_ptr<Compressor> make_compressor(Compression compression) {
    switch (compression) {
    case Compression::gzip:
        return std::make_shared<Gzip>();
    case Compression::zstd:
        return std::make_shared<Zstd>();
    case Compression::lz4:
        return std::make_shared<Lz4>();
    case Compression::brotli:
        return std::make_shared<Brotli>();
    case Compression::none:
        break;
    }
    return nullptr;
}

}  // namespace rowcast
