#include "base/text.hpp"
#include "support/fixture.hpp"

namespace rowcast::testing {

TEST(Architecture, EachFolderIncludesOnlyThoseAboveItOnThePage) {
    const std::string page = read_file(ROWCAST_SOURCE "/docs/architecture.md");
    const auto rank_of = [&](std::string_view path) {
        const std::string_view folder = path.substr(0, path.find('/'));
        const bool is_public = folder == "rowcast" || folder == "embedded";
        return page.find(is_public ? "| `include/rowcast" : fmt::format("| `src/{}", folder));
    };
    for (const std::string root : {ROWCAST_SOURCE "/include/", ROWCAST_SOURCE "/src/"}) {
        for (const auto& file : std::filesystem::recursive_directory_iterator{root}) {
            const std::string path = file.path().native().substr(root.size());
            const std::string text = path.ends_with("pp") ? read_file(file.path()) : "";
            constexpr std::string_view directive = "#include \"";
            for (auto at = text.find(directive); at != std::string::npos; at = text.find(directive, at)) {
                at += directive.size();
                const std::string included = text.substr(at, text.find('"', at) - at);
                ASSERT_NE(rank_of(path), std::string::npos) << path;
                EXPECT_LE(rank_of(included), rank_of(path)) << path << " includes " << included;
            }
            EXPECT_TRUE(path.starts_with("server/http/") ||
                        !::testing::Value(text, ::testing::ContainsRegex("<boost/(asio|beast)")))
                << path;
        }
    }
}

}  // namespace rowcast::testing
