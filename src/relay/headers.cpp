#include "relay/headers.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "wire/http_client.hpp"

namespace rowcast {
namespace {

bool is_reserved(const std::string& name) {
    // RabbitMQ routes by CC and BCC, NATS reads Status and Description, and a Redis entry's body is a field.
    static constexpr std::array<std::string_view, 18> names{
        "",        "authorization", "bcc",  "body",       "cc",     "connection", "cookie",  "description",
        "expect",  "forwarded",     "host", "keep-alive", "status", "te",         "trailer", "transfer-encoding",
        "upgrade", "x-real-ip"};
    static constexpr std::array prefixes{"rowcast-", "content-",     "nats-",  "webhook-",
                                         "proxy-",   "x-forwarded-", "x-http-"};
    return contains(names, name) ||
           std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::string travelling_name(std::string_view published) {
    std::string name{is_reserved(lower(published)) ? header::escape : ""};
    for (const char byte : published) {
        name +=
            is_header_character(byte) ? std::string{byte} : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
    return name;
}

}  // namespace rowcast
