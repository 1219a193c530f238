#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "cli/config/document.hpp"

namespace rowcast::cli {

/// What to do with a `${VARIABLE}` that the environment does not have.
enum class Unset : std::uint8_t { refuse, keep };

/// One table of a configuration file. Read each key that it may have, and then call `finish`. Every error is an Error
/// of kind `input` that begins with the file and line, and repeats nothing that came from a variable.
class Section {
public:
    /// The file's top level.
    static Section load(const std::string& path, Unset unset = Unset::refuse);

    /// Leaves `target` as it is if the key is absent. It may be a string, bool, int64_t, size_t or milliseconds; a
    /// vector of one of those, for which a single value will do; a map of strings; or an optional of any of them.
    template <class T>
    void read(std::string_view key, T& target) {
        if (const ConfigNode* node = find(key)) {
            convert(*node, key, target);
        }
    }

    /// The same for one of some words, in any letter case; or for a vector of them.
    template <class Target, class T = Target>
    void choose(std::string_view key, Target& target, const std::map<std::string, T>& choices) {
        std::vector<std::string> words;
        words.reserve(choices.size());
        for (const auto& [word, meaning] : choices) {
            words.push_back(word);
        }
        const ConfigNode* node = find(key);
        if constexpr (std::is_same_v<Target, std::vector<T>>) {
            for (const ConfigNode* item : node == nullptr ? Nodes{} : items(*node, key)) {
                target.push_back(choices.at(word_among(*item, key, words)));
            }
        } else if (node != nullptr) {
            target = choices.at(word_among(*node, key, words));
        }
    }

    /// `[key]`; an empty section if it is absent.
    Section table(std::string_view key);
    /// Each `[[key]]`.
    std::vector<Section> tables(std::string_view key);
    [[nodiscard]] bool has(std::string_view key) const { return child(key) != nullptr; }
    [[nodiscard]] bool has_number(std::string_view key) const {
        return has(key) && child(key)->type == ConfigNode::Type::integer;
    }
    [[nodiscard]] bool has_table(std::string_view key) const;

    /// Refuses the first key that was not asked for, and names the nearest one that was.
    void finish() const;

    /// "FILE:LINE" of a key, or of the section if it lacks that.
    [[nodiscard]] std::string place(std::string_view key = {}) const;
    [[noreturn]] void reject(std::string_view key, std::string_view problem) const;

private:
    struct File {
        std::string path;
        Unset unset;
        ConfigNode root;
    };
    using Nodes = std::vector<const ConfigNode*>;

    Section(std::shared_ptr<const File> file, const ConfigNode& node, std::string title);

    [[nodiscard]] const ConfigNode* child(std::string_view key) const;
    const ConfigNode* find(std::string_view key);
    [[noreturn]] void reject(const ConfigNode& node, std::string_view problem) const;
    [[noreturn]] void reject_type(const ConfigNode& node, std::string_view key, std::string_view wanted) const;
    [[nodiscard]] std::string expanded(const ConfigNode& node) const;
    [[nodiscard]] std::string scalar(const ConfigNode& node, ConfigNode::Type type) const;
    [[nodiscard]] Nodes items(const ConfigNode& node, std::string_view key) const;
    [[nodiscard]] std::string word_among(const ConfigNode& node, std::string_view key,
                                         const std::vector<std::string>& words) const;

    void convert(const ConfigNode& node, std::string_view key, std::string& target) const;
    void convert(const ConfigNode& node, std::string_view key, bool& target) const;
    void convert(const ConfigNode& node, std::string_view key, std::int64_t& target) const;
    void convert(const ConfigNode& node, std::string_view key, std::size_t& target) const;
    void convert(const ConfigNode& node, std::string_view key, std::chrono::milliseconds& target) const;
    void convert(const ConfigNode& node, std::string_view key, std::map<std::string, std::string>& target) const;

    template <class T>
    void convert(const ConfigNode& node, std::string_view key, std::optional<T>& target) const {
        convert(node, key, target.emplace());
    }

    template <class T>
    void convert(const ConfigNode& node, std::string_view key, std::vector<T>& target) const {
        target.clear();
        for (const ConfigNode* item : items(node, key)) {
            convert(*item, key, target.emplace_back());
        }
    }

    std::shared_ptr<const File> file_;
    const ConfigNode* node_;
    /// "[[relay]]".
    std::string title_;
    std::vector<std::string> asked_;
};

}  // namespace rowcast::cli
