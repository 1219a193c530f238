#include <boost/algorithm/string/replace.hpp>

#include <csignal>

#include "base/text.hpp"
#include "support/fixture.hpp"

namespace rowcast::testing {
namespace {

namespace fs = std::filesystem;

/// The texts between each `opening` and the next `closing`.
Words parts_of(const std::string& page, const std::string& opening, const std::string& closing) {
    Words parts;
    for (auto at = page.find(opening); at != std::string::npos; at = page.find(opening, at)) {
        at += opening.size();
        parts.push_back(page.substr(at, page.find(closing, at) - at));
    }
    return parts;
}

Words blocks_of(const std::string& page, const std::string& language) {
    return parts_of(page, "```" + language + "\n", "```");
}

Words lines_of(const std::string& text) {
    return parts_of("\n" + text, "\n", "\n");
}

std::string without_blanks(std::string text) {
    std::erase_if(text, is_blank);
    return text;
}

Words manual_pages() {
    Words pages{"README.md"};
    for (const auto& file : fs::directory_iterator{ROWCAST_SOURCE "/docs"}) {
        if (file.path().extension() == ".md") {
            pages.push_back("docs/" + file.path().filename().native());
        }
    }
    std::ranges::sort(pages);
    return pages;
}

/// The ids that a page's headings get.
Words anchors_of(const std::string& page) {
    Words anchors;
    for (const std::string& heading : parts_of("\n" + page, "\n#", "\n")) {
        std::string anchor = lower(trim(heading.substr(heading.find(' ') + 1)));
        std::erase_if(anchor, [](char byte) {
            return std::isalnum(static_cast<unsigned char>(byte)) == 0 && !contains(std::string_view{" -_"}, byte);
        });
        anchors.push_back(boost::replace_all_copy(anchor, " ", "-"));
    }
    return anchors;
}

}  // namespace

/// Does what a page says, in a folder with `shop.db`, and beside a PostgreSQL that has the same tables.
class Manual : public ::testing::TestWithParam<std::string> {
protected:
    static void fill(Client& connection, const std::string& address) {
        connection.run(
            "CREATE TABLE customers (id int PRIMARY KEY, name text); CREATE TABLE order_lines (id int PRIMARY KEY);"
            "CREATE TABLE orders (id int PRIMARY KEY, customer text, status text, total numeric)");
        declare_feed(Database{address}, "order_events");
        connection.run(must_run({ROWCAST_PROGRAM, "ddl", address, "--hub", "chat"}));
    }

    void set_up_shop() {
        postgres.emplace();
        PostgresServer::shared().admin()->run(
            "DO $$ BEGIN CREATE ROLE reporting; CREATE ROLE billing; CREATE ROLE web; CREATE ROLE relay; "
            "EXCEPTION WHEN duplicate_object THEN NULL; END $$");
        fill(*postgres->connect(), postgres->address());
        fill(*connect_sqlite(folder / "shop.db"), folder / "shop.db");
        fs::create_directory(folder / "public");
        write_file(folder / "rowcast.toml", "database = '${DB}'\nlisten = 0");
        if (page.find("rowcast rewind \"") != std::string::npos) {
            shell(
                "rowcast watch $DB orders --name orders-to-kafka --count 0; psql $DB -c 'INSERT INTO orders SELECT "
                "generate_series(1, 50)';"
                "rowcast watch $DB orders --name orders-to-kafka --count 50");
        }
    }

    [[nodiscard]] std::string for_this_machine(std::string text) const {
        boost::replace_all(text, "postgres://localhost/shop", postgres->address());
        boost::replace_all(text, "127.0.0.1:5000", "127.0.0.1:0");
        boost::replace_all(text, "127.0.0.1:4318", "127.0.0.1:1");
        // No documented broker may be reached.
        return boost::replace_all_copy(text, "redis://127.0.0.1/", "redis://127.0.0.1:1/");
    }

    /// A command that runs until it is stopped must have said that it works.
    void shell(const std::string& line) {
        const std::string secret = "whsec_0123456789abcdef0123456789abcdef";
        Launch launch{.output_file = folder / "output",
                      .error_file = folder / "errors",
                      .environment = {"DB=" + postgres->address(), "DATABASE_URL=" + postgres->address(),
                                      "NATS_HOST=127.0.0.1:1"}};
        for (const char* name : {"JWT_SECRET", "API_KEY", "WEBHOOK_SECRET", "BROKER_PASSWORD", "METRICS_TOKEN"}) {
            launch.environment.push_back(fmt::format("{}={}", name, secret));
        }
        write_file(launch.error_file, "");
        const std::string script =
            "cd \"$0\"; PATH='" ROWCAST_BUILD "':$PATH; psql() { command psql -v ON_ERROR_STOP=1 \"$@\"; }; ";
        Process process{{"setsid", "bash", "-eo", "pipefail", "-c", script + for_this_machine(line), folder.path()},
                        launch};
        const auto works = [&] {
            return ::testing::Value(read_file(launch.error_file), ::testing::ContainsRegex("live: |ready\"?}?\n"));
        };
        const bool ends_by_itself = line.find("--count") != std::string::npos;
        eventually([&] { return process.has_ended() || (!ends_by_itself && works()); });
        const bool was_running = !process.has_ended();
        ::kill(-process.id(), SIGTERM);
        const int status = process.finish().status;
        EXPECT_TRUE(was_running || status == 0) << line << "\n" << read_file(launch.error_file);
    }

    const fs::path path = fs::path{ROWCAST_SOURCE} / GetParam();
    const std::string page = read_file(path);
    Scratch folder;
    std::optional<PostgresDatabase> postgres;
};
INSTANTIATE_TEST_SUITE_P(, Manual, ::testing::ValuesIn(manual_pages()), [](const auto& name) {
    return boost::replace_all_copy(fs::path{name.param}.stem().native(), "-", "_");
});

TEST_P(Manual, LinksLeadSomewhereAndCppComesFromTheExamples) {
    for (const std::string& link : parts_of(page, "](", ")")) {
        const std::size_t hash = std::min(link.find('#'), link.size());
        const fs::path target = hash == 0 ? path : path.parent_path() / link.substr(0, hash);
        const bool is_lambda = link.find(' ') != std::string::npos;
        if (!link.starts_with("http") && !is_lambda) {
            ASSERT_TRUE(fs::exists(target)) << link;
            EXPECT_TRUE(hash == link.size() || contains(anchors_of(read_file(target)), link.substr(hash + 1))) << link;
        }
    }
    std::string examples;
    for (const auto& file : fs::directory_iterator{ROWCAST_SOURCE "/examples"}) {
        examples += file.path().extension() == ".cpp" ? without_blanks(read_file(file.path())) : "";
    }
    for (const std::string& line : lines_of(join(blocks_of(page, "cpp"), ""))) {
        EXPECT_NE(examples.find(without_blanks(line.substr(0, line.find(" // ")))), std::string::npos) << line;
    }
}

TEST_P(Manual, CommandsSqlAndConfigurationsWork) {
    Words commands = lines_of(join(blocks_of(page, "sh"), ""));
    std::ranges::copy(parts_of(page, "\n$ ", "\n"), std::inserter(commands, commands.begin()));
    std::erase_if(commands, [](const std::string& line) {
        return !::testing::Value(line, ::testing::ContainsRegex("(^|\\| |[0-9] )rowcast [a-z]"));
    });
    const Words files = blocks_of(page, "toml");
    if (path.stem() == "sqlserver" || (commands.empty() && files.empty() && page.find("SELECT") == std::string::npos)) {
        GTEST_SKIP() << "the page has nothing that can run here";
    }
    set_up_shop();
    for (const std::string& file : files) {
        write_file(folder / "page.toml",
                   (file.find("database") == std::string::npos ? "database = '${DB}'\n" : "") + for_this_machine(file));
        shell("rowcast serve page.toml --check");
    }
    if (!files.empty()) {
        fs::rename(folder / "page.toml", folder / "rowcast.toml");
    }
    std::ranges::for_each(commands, [this](const std::string& line) { shell(line); });
    for (const std::string& sql : parts_of(page, "| PostgreSQL | `", "` |")) {
        postgres->connect()->run(sql);
    }
    for (const std::string& sql : parts_of(page, "| SQLite | `", "` |")) {
        connect_sqlite(folder / "shop.db")->run(sql);
    }
    for (const std::string& sql : blocks_of(page, "sql")) {
        (path.stem() == "sqlite" ? connect_sqlite(folder / "shop.db") : postgres->connect())->run(sql);
    }
}

}  // namespace rowcast::testing
