#include "relay/sinks/address.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include <array>
#include <fstream>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace rowcast {
namespace {

struct Scheme {
    std::string_view name;
    SinkKind kind;
    bool tls;
    int port;
};

constexpr std::array<Scheme, 9> schemes{{{"kafka", SinkKind::kafka, false, 9092},
                                         {"kafka+tls", SinkKind::kafka, true, 9093},
                                         {"amqp", SinkKind::rabbitmq, false, 5672},
                                         {"amqps", SinkKind::rabbitmq, true, 5671},
                                         {"nats", SinkKind::nats, false, 4222},
                                         {"nats+tls", SinkKind::nats, true, 4222},
                                         {"redis", SinkKind::redis, false, 6379},
                                         {"http", SinkKind::webhook, false, 80},
                                         {"https", SinkKind::webhook, true, 443}}};

const Scheme& scheme_of(std::string_view url) {
    const std::string name = lower(url.substr(0, url.find("://")));
    if (name == "rediss") {
        fail(ErrorKind::input,
             "rowcast cannot use TLS with Redis, as its client library has none. Put a TLS tunnel such as stunnel "
             "on this machine, and use redis:// to reach that.");
    }
    const auto* found = std::ranges::find(schemes, name, &Scheme::name);
    if (found == schemes.end() || name.size() == url.size()) {
        fail(ErrorKind::input, "The sink's address must begin with one of {}://.",
             join(schemes, "://, ", &Scheme::name));
    }
    return *found;
}

boost::urls::url parse_sink_url(std::string text) {
    boost::replace_all(text, "{", "%7B");
    boost::replace_all(text, "}", "%7D");
    const auto url = boost::urls::parse_uri(text);
    if (!url || url->encoded_host().empty() || url->has_fragment() || (url->has_port() && url->port_number() == 0)) {
        fail(ErrorKind::input,
             "The sink's address is not a URL like SCHEME://USER:PASSWORD@HOST:PORT/PATH. Percent-encode special "
             "characters, or use the options `user`, `password` and `topic`.");
    }
    return *url;
}

/// Cuts the hosts after the first out of `scheme://a,b,c/path`, which is no URL until then.
std::vector<std::string> cut_other_hosts(std::string& url) {
    const std::size_t start = url.find("://") + 3;
    std::vector<std::string> others;
    while (true) {
        const std::string_view authority = std::string_view{url}.substr(0, url.find_first_of("/?#", start));
        const std::size_t comma = authority.find_last_of(",@");
        if (comma == std::string_view::npos || authority[comma] == '@') {
            return others;
        }
        others.emplace(others.begin(), trim(authority.substr(comma + 1)));
        url.erase(comma, authority.size() - comma);
    }
}

void check_options_fit(const SinkOptions& options, SinkKind kind, bool tls) {
    const auto only_for = [kind](SinkKind owner, const char* option, bool given) {
        if (given && kind != owner) {
            fail(ErrorKind::input, "`{}` is an option for {}, and this sink is {}.", option, name_of(owner),
                 name_of(kind));
        }
    };
    only_for(SinkKind::kafka, "properties", !options.properties.empty());
    only_for(SinkKind::rabbitmq, "exchange", !options.exchange.empty());
    only_for(SinkKind::nats, "credentials_file", !options.credentials_file.empty());
    only_for(SinkKind::redis, "max_length", options.max_length.has_value());
    only_for(SinkKind::webhook, "secret", !options.secrets.empty());
    only_for(SinkKind::webhook, "batch", options.batch.has_value());
    only_for(SinkKind::webhook, "headers", !options.headers.empty());
    only_for(SinkKind::webhook, "refused_statuses", options.refused_statuses.has_value());
    const SinkTls& files = options.tls;
    if (!tls && (!files.verify || !(files.ca_file + files.certificate_file + files.key_file).empty())) {
        fail(ErrorKind::input,
             "There are TLS options, but the address asks for no TLS. Use kafka+tls, amqps, nats+tls or https.");
    }
    if (files.certificate_file.empty() != files.key_file.empty()) {
        fail(ErrorKind::input, "`certificate_file` and `key_file` go together.");
    }
    for (const auto& [option, file] : {std::pair{"ca_file", files.ca_file},
                                       {"certificate_file", files.certificate_file},
                                       {"key_file", files.key_file},
                                       {"credentials_file", options.credentials_file}}) {
        // The value may be the key itself, so it is not repeated.
        if (!file.empty() && !std::ifstream{file}) {
            fail(ErrorKind::input, "`{}` does not name a file that can be read.", option);
        }
    }
    if (options.timeout < 100ms || options.timeout > 1h) {
        fail(ErrorKind::input, "A sink's time-out must be from 100 ms to an hour.");
    }
}

}  // namespace

std::string_view name_of(SinkKind kind) {
    static constexpr std::array names{"Kafka", "RabbitMQ", "NATS", "Redis", "a webhook"};
    return names.at(static_cast<std::size_t>(kind));
}

std::string SinkAddress::Host::text() const {
    return contains(name, ':') ? fmt::format("[{}]:{}", name, port) : fmt::format("{}:{}", name, port);
}

SinkAddress::SinkAddress(const SinkOptions& options) {
    std::string text{trim(options.url)};
    const Scheme& scheme = scheme_of(text);
    kind = scheme.kind;
    tls = scheme.tls;
    check_options_fit(options, kind, tls);
    const auto other_hosts = cut_other_hosts(text);
    boost::urls::url url = parse_sink_url(text);
    const auto add_host = [&](const boost::urls::url& from) {
        hosts.push_back({from.host_address(), from.has_port() ? from.port_number() : scheme.port});
    };
    add_host(url);
    for (const std::string& host : other_hosts) {
        add_host(parse_sink_url("host://" + host));
    }
    if (hosts.size() > 1 && (kind == SinkKind::redis || kind == SinkKind::webhook)) {
        fail(ErrorKind::input, "The address of {} has one host.", name_of(kind));
    }
    user = options.user.empty() ? url.user() : options.user;
    password = options.password.empty() ? url.password() : options.password;
    if (kind == SinkKind::webhook) {
        if (!options.topic.empty() || contains(text, '{')) {
            fail(ErrorKind::input, "A webhook has one URL, with no topic and no placeholders.");
        }
        place = url.remove_userinfo().buffer();
    } else if (url.has_query()) {
        fail(ErrorKind::input, "The address of {} takes no ?query. Give those settings as the relay's options.",
             name_of(kind));
    } else {
        read_path(url.path().substr(url.encoded_path().empty() ? 0 : 1), options);
    }
}

void SinkAddress::read_path(std::string path, const SinkOptions& options) {
    if (kind == SinkKind::rabbitmq) {
        place = path.empty() ? "/" : std::exchange(path, "");
    } else if (const std::string first = path.substr(0, path.find('/'));
               kind == SinkKind::redis && parse_number<unsigned>(first)) {
        place = first;
        path.erase(0, first.size() + 1);
    }
    if (!path.empty() && !options.topic.empty()) {
        fail(ErrorKind::input, "Both the sink's address and `topic` name a topic. Keep one.");
    }
    topic = path + options.topic;
    if (topic.empty() && !options.exchange.empty()) {
        topic = "{table}.{type}";
    } else if (topic.empty() && kind == SinkKind::rabbitmq) {
        fail(ErrorKind::input, "RabbitMQ needs an `exchange`, or a queue's name as the `routing_key`.");
    } else if (topic.empty()) {
        fail(ErrorKind::input, "{} needs a {}. End the address with /NAME, or give `topic`.", name_of(kind),
             kind == SinkKind::redis ? "stream" : "topic");
    }
}

std::string SinkAddress::label() const {
    return fmt::format("{} at {}", kind == SinkKind::webhook ? "the webhook" : name_of(kind),
                       join(hosts, ",", &Host::text));
}

}  // namespace rowcast
