#pragma once

#include <CLI/CLI.hpp>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"

/// The kinds of value that options take, each with its own message for a wrong one.
namespace rowcast::cli {

using Words = std::vector<std::string>;

inline CLI::Option* add_off_switch(CLI::App& command, const std::string& name, bool& target, const std::string& help) {
    return command.add_flag_callback(name, [&target] { target = false; }, help);
}

template <class Time>
CLI::Option* add_seconds(CLI::App& command, const std::string& name, Time& target, const std::string& help) {
    const auto take = [&target, name](const std::string& text) {
        const auto seconds = parse_number<double>(trim(text));
        const bool in_range = seconds && *seconds > 0 && *seconds < 1e9;
        if (!in_range) {
            fail(ErrorKind::input, "{} takes a number of seconds above 0, and not '{}'.", name, shorten(text, 40));
        }
        target = std::chrono::milliseconds{static_cast<std::int64_t>(*seconds * 1000)};
    };
    return command.add_option_function<std::string>(name, take, help)->type_name("SECONDS");
}

inline void add_number(CLI::App& command, const std::string& name, std::optional<std::int64_t>& target,
                       const std::string& type, const std::string& help) {
    const auto take = [&target, name](const std::string& text) {
        target = parse_number<std::int64_t>(trim(text));
        if (target.value_or(-1) < 0) {
            fail(ErrorKind::input, "{} takes a whole number from 0, and not '{}'.", name, shorten(text, 40));
        }
    };
    command.add_option_function<std::string>(name, take, help)->type_name(type);
}

template <class T>
T choose(const std::string& option, const std::string& text, const std::map<std::string, T>& choices) {
    const auto found = choices.find(lower(trim(text)));
    if (found == choices.end()) {
        fail(ErrorKind::input, "{} takes one of {}; not '{}'.", option,
             join(choices, ", ", [](const auto& choice) { return choice.first; }), shorten(text, 40));
    }
    return found->second;
}

template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& target, const std::map<std::string, T>& choices,
                        const std::string& help) {
    const auto take = [=, &target](const std::string& text) { target = choose(name, text, choices); };
    return command.add_option_function<std::string>(name, take, help)
        ->type_name(join(choices, "|", [](const auto& choice) { return choice.first; }));
}

/// An option that may be repeated.
inline CLI::Option* add_each(CLI::App& command, const std::string& name, const std::string& type,
                             const std::function<void(const std::string&)>& take, const std::string& help) {
    return command.add_option(name, help)->each(take)->take_all()->type_name(type);
}

inline void add_list(CLI::App& command, const std::string& name, const std::string& type,
                     const std::function<void(const Words&)>& take, const std::string& help) {
    const auto split = [take](const std::string& text) {
        Words items = CLI::detail::split(text, ',');
        std::erase_if(items, [](const std::string& item) { return trim(item).empty(); });
        take(items);
    };
    add_each(command, name, type, split, help);
}

inline void add_columns(CLI::App& command, Words& target, const std::string& help) {
    const auto take = [&target](const Words& names) {
        if (names.empty()) {
            fail(ErrorKind::input, "--columns names no column. Name one, or leave it out.");
        }
        target.insert(target.end(), names.begin(), names.end());
    };
    add_list(command, "--columns", "A,B", take, help);
}

inline void add_pairs(CLI::App& command, const std::string& name, const std::string& type,
                      const std::function<void(const std::string&, const std::string&)>& take,
                      const std::string& help) {
    const auto split = [=](const std::string& text) {
        const auto sign = text.find('=');
        if (sign == std::string::npos) {
            fail(ErrorKind::input, "{} takes {}, and not '{}'.", name, type, shorten(text, 40));
        }
        take(std::string{trim(text.substr(0, sign))}, text.substr(sign + 1));
    };
    add_each(command, name, type, split, help);
}

}  // namespace rowcast::cli
