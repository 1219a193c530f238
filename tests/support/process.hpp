#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace rowcast::testing {

using Words = std::vector<std::string>;

/// A folder that is removed with all that it holds.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

struct Launch {
    /// Servers refuse to run as root; with this, root runs them as `nobody`.
    bool unprivileged = false;
    /// Files in place of the pipes.
    std::string input_file{};
    std::string output_file{};
    std::string error_file{};
    Words environment{};
    /// For a slow command, a multiple of the usual patience.
    int slowness = 1;
};

struct Outcome {
    int status = -1;
    std::string output;
    std::string errors;
};

/// A child process, killed when this is destroyed or the parent dies. Calls that wait throw after `patience`.
class Process {
public:
    static constexpr Duration patience = 60s;

    explicit Process(const Words& command, const Launch& launch = {});
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    void write(std::string_view text) const;
    void close_input() { input_ = Descriptor{}; }
    void close_output() { output_.pipe = Descriptor{}; }
    void signal(int number) const;

    std::string next_line();
    /// Nothing at the end of the output, or after `wait`.
    std::optional<std::string> try_line(Duration wait) { return read_line(output_, Clock::now() + wait); }
    /// Reads standard error up to a line that holds `text`, and returns that line.
    std::string await_message(std::string_view text);
    /// Waits for the end, and returns the output that was not read and all messages.
    Outcome finish();
    Outcome stop(int signal_number);

    [[nodiscard]] pid_t id() const { return id_; }
    [[nodiscard]] bool has_ended() const;
    [[nodiscard]] std::int64_t peak_memory() const;

private:
    struct Stream {
        Descriptor pipe;
        std::string text;
        std::size_t consumed = 0;
    };

    bool read_more(Instant deadline, bool output_too);
    std::optional<std::string> read_line(Stream& stream, Instant deadline);

    Duration patience_;
    pid_t id_ = -1;
    Descriptor input_;
    Stream output_;
    Stream errors_;
};

Duration processor_time(pid_t process);

Outcome run(const Words& command, std::string_view input = {}, const Launch& launch = {});
/// Returns the output. Throws if the status is not 0.
std::string must_run(const Words& command, std::string_view input = {}, const Launch& launch = {});

/// Gives a file or folder to the user that `Launch::unprivileged` runs as.
void hand_over(const std::filesystem::path& path);
void write_file(const std::string& path, std::string_view text);
std::string read_file(const std::string& path);

}  // namespace rowcast::testing
