#include "server/http/listener.hpp"

#include <sched.h>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/url/authority_view.hpp>

#include <deque>
#include <latch>
#include <thread>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "server/http/session.hpp"

namespace rowcast::server {
namespace {

using asio::ip::tcp;

tcp::endpoint find_endpoint(std::string_view listen) {
    const std::string text{trim(listen)};
    const std::string whole = std::ranges::all_of(text, is_digit) ? ":" + text : text;
    const auto authority = boost::urls::parse_authority(whole);
    const auto port = authority ? parse_number<std::uint16_t>(authority->port()) : std::nullopt;
    if (!port || authority->has_userinfo()) {
        fail(ErrorKind::input, "Cannot listen on {}. Give HOST:PORT, such as 127.0.0.1:5000 or 0.0.0.0:5000.",
             cite(text));
    }
    const std::string host = authority->host_address();
    asio::io_context context;
    error_code error;
    const auto found = tcp::resolver{context}.resolve(host.empty() ? "127.0.0.1" : host, std::to_string(*port),
                                                      tcp::resolver::numeric_service, error);
    if (error || found.empty()) {
        fail(ErrorKind::input, "Cannot listen on {}: {}.", cite(text), error.message());
    }
    const auto ipv4 =
        std::find_if(found.begin(), found.end(), [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    return (ipv4 == found.end() ? found.begin() : ipv4)->endpoint();
}

std::shared_ptr<TlsContext> tls_for(const ServerOptions& options) {
    return options.certificate_file.empty() && options.key_file.empty()
               ? nullptr
               : load_certificate(options.certificate_file, options.key_file);
}

unsigned usable_cores() {
    cpu_set_t cores;
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

struct Loop {
    asio::io_context context{1};
    asio::executor_work_guard<Socket::executor_type> keep_running{context.get_executor()};
};

}  // namespace

void check_listening(const ServerOptions& options) {
    find_endpoint(options.listen);
    tls_for(options);
}

struct Listener::State {
    State(const ServerOptions& given, Handler on_request)
        : options(given),
          service{given.limits, std::move(on_request)},
          tls(tls_for(given)),
          loops(given.threads > 0 ? given.threads : usable_cores()) {}

    void accept();
    void admit(Socket::Tcp tcp);
    void complain(std::string_view why);
    void run(Loop& loop) const;

    const ServerOptions& options;
    HttpService service;
    const std::shared_ptr<TlsContext> tls;
    /// Each socket holds a copy.
    const std::shared_ptr<int> seats = std::make_shared<int>();
    std::deque<Loop> loops;
    tcp::acceptor acceptor{loops.front().context};
    asio::steady_timer pause{loops.front().context};
    std::optional<asio::signal_set> signals;
    tcp::endpoint endpoint;
    std::size_t next_loop = 0;
    Instant next_complaint{};
    std::atomic<bool> running = false;
    std::vector<std::jthread> threads;
};

void Listener::State::accept() {
    acceptor.async_accept(loops[next_loop++ % loops.size()].context.get_executor(),
                          [this](error_code error, Socket::Tcp tcp) {
                              if (!acceptor.is_open()) {
                                  return;
                              }
                              if (error) {
                                  complain(error.message() + ". Raise the process's limit of open files");
                                  pause.expires_after(50ms);
                                  pause.async_wait([this](error_code /*error*/) { accept(); });
                                  return;
                              }
                              admit(std::move(tcp));
                              accept();
                          });
}

void Listener::State::admit(Socket::Tcp tcp) {
    if (static_cast<std::size_t>(seats.use_count()) > options.limits.connections) {
        complain(fmt::format("the server has its limit of {} connections", options.limits.connections));
        return;
    }
    auto socket = std::make_unique<Socket>(std::move(tcp), tls.get(), seats);
    const auto loop = socket->get_executor();
    asio::post(loop, [this, socket = std::move(socket)]() mutable { speak_http(std::move(socket), service); });
}

void Listener::State::complain(std::string_view why) {
    if (Clock::now() >= next_complaint) {
        next_complaint = Clock::now() + 1min;
        log(options.logger, LogLevel::warning, "Clients are turned away: {}.", why);
    }
}

void Listener::State::run(Loop& loop) const {
    while (!loop.context.stopped()) {
        try {
            loop.context.run();
        } catch (...) {
            log(options.logger, LogLevel::warning, "A connection failed: {}", current_error().what());
        }
    }
}

Listener::Listener(const ServerOptions& options, Handler handler)
    : state_(std::make_unique<State>(options, std::move(handler))) {
    try {
        state_->acceptor = tcp::acceptor{state_->loops.front().context, find_endpoint(options.listen)};
        state_->endpoint = state_->acceptor.local_endpoint();
    } catch (const boost::system::system_error& error) {
        fail(ErrorKind::denied, "Cannot listen on {}: {}. Choose another address or port.", options.listen,
             error.code().message());
    }
}

Listener::~Listener() {
    stop();
}

int Listener::port() const {
    return state_->endpoint.port();
}

std::string Listener::url() const {
    const auto address = state_->endpoint.address();
    const std::string host = address.is_v6() ? "[" + address.to_string() + "]" : address.to_string();
    return fmt::format("{}://{}:{}", state_->tls ? "https" : "http", address.is_unspecified() ? "localhost" : host,
                       port());
}

bool Listener::is_on_loopback() const {
    return state_->endpoint.address().is_loopback();
}

void Listener::start() {
    state_->accept();
    for (Loop& loop : state_->loops) {
        state_->threads.emplace_back([this, &loop] { state_->run(loop); });
    }
    state_->running = true;
}

void Listener::on_signal(std::function<void()> notice) {
    state_->signals.emplace(state_->loops.front().context, SIGINT, SIGTERM);
    state_->signals->async_wait([this, notice = std::move(notice)](error_code /*error*/, int /*signal*/) {
        state_->signals->clear();  // A second one ends the process.
        notice();
    });
}

void Listener::catch_up() {
    if (!state_->running) {
        return;
    }
    const auto turns = std::make_shared<std::latch>(std::ssize(state_->loops));
    for (Loop& loop : state_->loops) {
        asio::post(loop.context, [turns] { turns->count_down(); });
    }
    turns->wait();
}

void Listener::stop_accepting() {
    asio::post(state_->acceptor.get_executor(), [this] { state_->acceptor.close(); });
    catch_up();
}

void Listener::stop() {
    state_->running = false;
    for (Loop& loop : state_->loops) {
        loop.context.stop();
    }
    state_->threads.clear();
}

}  // namespace rowcast::server
