#include "server/hub_endpoint.hpp"

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/json.hpp"
#include "hub/backplane.hpp"
#include "server/poll.hpp"

namespace rowcast::server {
namespace {

using hub::Carrier;
using Phase = hub::Conversation::Phase;

constexpr std::string_view transports = R"([{"transport":"WebSockets","transferFormats":["Text","Binary"]},)"
                                        R"({"transport":"ServerSentEvents","transferFormats":["Text"]},)"
                                        R"({"transport":"LongPolling","transferFormats":["Text","Binary"]}])";

Response no_such_connection() {
    return {404, "No Connection with that ID"};
}

/// In slices, so that a large body waits for its calls as a WebSocket's bytes would.
void feed_body(const std::shared_ptr<Exchange>& exchange, const std::shared_ptr<hub::Connection>& connection,
               std::size_t start) {
    constexpr std::size_t slice = 32 << 10;
    while (start < exchange->body.size()) {
        const Pending<> appetite = connection->receive(
            nullptr, std::string_view{exchange->body}.substr(std::exchange(start, start + slice), slice));
        if (!appetite.ready()) {
            appetite.outcome().on_ready(
                [=] { connection->hub()->host().chores->post([=] { feed_body(exchange, connection, start); }); });
            return;
        }
    }
    exchange->respond({});
}

Carrier carrier_for(const Question& question) {
    if (question.wants_websocket) {
        return Carrier::websocket;
    }
    const bool wants_events =
        question.request.header("Accept").value_or("").find("text/event-stream") != std::string_view::npos;
    return wants_events ? Carrier::event_stream : Carrier::polling;
}

}  // namespace

void HubEndpoint::handle(const std::shared_ptr<Exchange>& exchange) {
    exchange->reply_headers.emplace_back("Cache-Control", "no-cache, no-store");
    std::optional<Response> response;
    try {
        auto user = authenticator_.identify(exchange->request);
        if (!user && authenticator_.is_on() && !hub_->options().anonymous) {
            response = unauthorized();
        } else if (exchange->path.size() > 2) {
            response = negotiate(*exchange, user.value_or(User{}));
        } else {
            response = serve(exchange, std::move(user).value_or(User{}));
        }
    } catch (const BadToken& error) {
        response = unauthorized(error.what());
    }
    if (response) {
        exchange->respond(std::move(*response));
    }
}

std::optional<Response> HubEndpoint::why_no_new_connection() const {
    if (closed_) {
        return Response{503, "The server is stopping."};
    }
    if (entries_.size() >= limits_.connections) {
        return Response{503, "The server has too many clients."};
    }
    if (hub_->backplane() != nullptr && !hub_->backplane()->has_been_live()) {
        return Response{503, "The hub has not reached its database yet."};
    }
    return std::nullopt;
}

Response HubEndpoint::negotiate(const Question& question, const User& user) {
    if (question.method != "POST") {
        return {405};
    }
    const auto asked = parse_number<int>(question.request.query("negotiateVersion").value_or("0"));
    if (asked.value_or(-1) < 0) {
        return {200, R"({"error":"The client requested an invalid protocol version."})", "application/json"};
    }
    const bool resumes = hub_->options().stateful_reconnect &&
                         equal_ignoring_case(question.request.query("useStatefulReconnect").value_or(""), "true");
    const std::string id = hub_->new_connection_id();
    // Version 0 would make the public id the secret, with which any other client could take the connection over.
    const std::string token = secret_token(16);
    json::Object reply;
    reply.number("negotiateVersion", std::min(*asked, 1)).text("connectionId", *asked > 0 ? id : token);
    if (*asked > 0) {
        reply.text("connectionToken", token);
    }
    if (resumes) {
        reply.flag("useStatefulReconnect", true);
    }
    const Lock lock{mutex_};
    if (auto refusal = why_no_new_connection()) {
        return *refusal;
    }
    if (negotiations_ >= limits_.negotiations) {
        return {.status = 503, .body = "Too many clients are connecting.", .headers = {{"Retry-After", "5"}}};
    }
    ++negotiations_;
    entries_.try_emplace(token, Entry{id, user.id, resumes, Clock::now() + hub_->options().times.disconnect});
    return {200, reply.raw("availableTransports", transports).str(), "application/json"};
}

std::optional<Response> HubEndpoint::serve(const std::shared_ptr<Exchange>& exchange, User user) {
    const std::string& method = exchange->method;
    if (method != "GET" && method != "POST" && method != "DELETE") {
        return Response{405};
    }
    std::string token{exchange->request.query("id").value_or("")};
    if (token.empty() && !exchange->wants_websocket) {
        return Response{400, "Connection ID required"};
    }
    Lock lock{mutex_};
    if (token.empty()) {
        if (auto refusal = why_no_new_connection()) {
            return refusal;
        }
        ++negotiations_;
        entries_.try_emplace(token = secret_token(16), Entry{hub_->new_connection_id(), user.id});
    }
    const auto found = entries_.find(token);
    if (found == entries_.end() ||
        (found->second.connection ? found->second.connection->phase() == Phase::over : closed_)) {
        return no_such_connection();
    }
    if (found->second.user != user.id) {
        return Response{403, "The connection belongs to another user."};
    }
    if (method == "GET") {
        return carry(exchange, found->second, std::move(user));
    }
    const auto connection = found->second.connection;
    lock.unlock();
    if (!connection) {
        return Response{400, "The connection has no transport yet."};
    }
    if (method == "POST") {
        return take_post(exchange, *connection);
    }
    if (connection->carrier() != Carrier::polling) {
        return Response{400, "Cannot terminate this connection using the DELETE endpoint."};
    }
    connection->hang_up();
    return Response{202};
}

std::optional<Response> HubEndpoint::carry(const std::shared_ptr<Exchange>& exchange, Entry& entry, User user) {
    const Carrier carrier = carrier_for(*exchange);
    const bool is_first = !entry.connection;
    if (is_first) {
        --negotiations_;
        entry.connection = hub_->connect({entry.id, std::move(user), exchange->request, carrier, entry.may_resume});
    } else if (entry.connection->carrier() != carrier) {
        return Response{400, "Cannot change transports mid-connection"};
    } else if (carrier != Carrier::polling && entry.connection->phase() >= Phase::closing) {
        return no_such_connection();
    } else if (carrier != Carrier::polling && !entry.connection->resumes()) {
        return Response{409, "The connection has a transport already."};
    }
    if (carrier == Carrier::websocket) {
        exchange->open_websocket(entry.connection);
    } else if (carrier == Carrier::event_stream) {
        exchange->open_event_stream(entry.connection);
    } else {
        // The client sends its handshake only when its first poll has returned.
        const Instant deadline = Clock::now() + (is_first ? 0ms : hub_->options().times.poll);
        const auto poll = std::make_shared<Poll>(exchange, entry.connection, deadline);
        entry.poll = poll;
        entry.connection->attach(poll);
    }
    return std::nullopt;
}

std::optional<Response> HubEndpoint::take_post(const std::shared_ptr<Exchange>& exchange, hub::Connection& connection) {
    if (connection.carrier() == Carrier::websocket) {
        return Response{405, "POST requests are not allowed for WebSocket connections."};
    }
    feed_body(exchange, connection.shared_from_this(), 0);
    return std::nullopt;
}

std::vector<std::shared_ptr<hub::Connection>> HubEndpoint::connections() {
    std::vector<std::shared_ptr<hub::Connection>> all;
    const Lock lock{mutex_};
    all.reserve(entries_.size());
    for (const auto& [token, entry] : entries_) {
        if (entry.connection) {
            all.push_back(entry.connection);
        }
    }
    return all;
}

void HubEndpoint::report_counts() {
    const auto report = [this](telemetry::Metric metric, std::int64_t count, std::int64_t& reported) {
        telemetry::record(metric, static_cast<double>(count - std::exchange(reported, count)), {.hub = hub_->name()});
    };
    connections_.set(static_cast<double>(hub_->roster().size()));
    report(telemetry::Metric::hub_deliveries, hub_->counts().deliveries, deliveries_);
    report(telemetry::Metric::hub_too_slow, hub_->counts().too_slow, too_slow_);
}

void HubEndpoint::tick(Instant now) {
    report_counts();
    for (const auto& connection : connections()) {
        connection->tick(now);
    }
    const Lock lock{mutex_};
    std::erase_if(entries_, [&](const auto& named) {
        const Entry& entry = named.second;
        if (const auto poll = entry.poll.lock()) {
            poll->tick(now);
        }
        const bool is_unused = !entry.connection && (now > entry.unused_after || closed_);
        negotiations_ -= is_unused ? 1 : 0;
        return is_unused || (entry.connection && entry.connection->phase() == Phase::over);
    });
}

void HubEndpoint::close() {
    {
        const Lock lock{mutex_};
        closed_ = true;
    }
    hub_->close_all({});
}

void HubEndpoint::abandon() {
    std::ranges::for_each(connections(), &hub::Connection::hang_up);
}

bool HubEndpoint::is_empty() {
    const Lock lock{mutex_};
    return entries_.empty();
}

}  // namespace rowcast::server
