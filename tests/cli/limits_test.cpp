#include "support/fixture.hpp"
#include "support/script.hpp"

namespace rowcast::testing {

/// The program gets input far past each limit, some of it endless, while its memory is capped.
class Limits : public DatabaseTest {
protected:
    void SetUp() override { use(std::make_unique<SqliteDatabase>("wal")); }

    /// A shell command that has `$DB`, and `repeat TEXT COUNT`.
    Words capped(const std::string& line) {
        return {
            "bash", "-c",
            fmt::format("cd '{}'; DB='{}'; PATH='{}':$PATH; repeat() {{ yes -- \"$1\" | head -n $2 | tr -d '\\n'; }}; "
                        "ulimit -d {}; {}",
                        folder.path().native(), engine().address(), ROWCAST_BUILD,
                        is_sanitized ? "unlimited" : "500000", line)};
    }

    Scratch folder;
};

TEST_F(Limits, CommandsRefuseWhatIsPastThem) {
    sql("CREATE TABLE wide (id int PRIMARY KEY" + [] {
        std::string columns;
        for (int column = 0; column < 1500; ++column) {
            columns += fmt::format(", c{}", column);
        }
        return columns + ")";
    }());
    remember_objects();
    const std::vector<std::pair<std::string, std::string>> cases{
        {"rowcast watch $DB customers --where \"$(repeat 'id=1 OR ' 15000)id=2\"", "65536"},
        {"rowcast watch $DB customers --where \"$(repeat '(' 60000)\"", "100"},
        {"rowcast watch $DB customers --where \"$(repeat 'NOT ' 15000)id=1\"", "100"},
        {"rowcast watch $DB customers --name $(repeat x 100000)", "100"},
        {"rowcast watch $DB customers --feed $(repeat x 100000)", "40"},
        {"rowcast watch $DB customers --schema $(repeat x 100000)", "22"},
        {"rowcast watch $DB $(repeat x 100000)", "no table"},
        {"rowcast watch $DB customers --columns $(repeat x 100000)", "no column"},
        {"rowcast watch $DB wide", "990"},
        {"rowcast ddl $DB --hub $(repeat x 100000)", "32"},
        {"rowcast publish $DB events --create </dev/zero", "16 MiB"},
        {"repeat '[' 8000000 | rowcast publish $DB events --create", "512"},
        {"rowcast serve /dev/zero", "1 MiB"},
        {"(echo -n 'a = '; repeat '[' 500000) >deep.toml; rowcast serve deep.toml", "nested"},
        {"(repeat a. 400000; echo 'a = 1') >dots.toml; rowcast serve dots.toml", "20000 dots"},
        {"(repeat a. 19000; echo 'a = 1') >dots.toml; rowcast serve dots.toml", "nested"}};
    for (const auto& [line, limit] : cases) {
        const Outcome outcome = run(capped(line));
        EXPECT_EQ(outcome.status, 2) << line;
        EXPECT_LT(outcome.errors.size(), 1000) << line;
        EXPECT_THAT(outcome.errors.substr(0, 1000), HasSubstr(limit)) << line;
    }
    EXPECT_TRUE(is_as_found());
}

TEST_F(Limits, AServerRefusesWhatIsPastThem) {
    sql("INSERT INTO customers SELECT n, 'Ann', 0 FROM " + engine().series(110'000));
    write_file(folder / "rowcast.toml", fmt::format(R"(database = '{}'
listen = 0
files = '.'
api.key = '0123456789abcdef0123456789abcdef'
hub = [{{name = 'test', anonymous = true}}]
live = [{{name = 'customers', columns = ['id', 'name'], anonymous = true, all_rows = true}}])",
                                                    engine().address()));
    WebServer server{capped("truncate -s 1G large.txt; exec rowcast serve rowcast.toml")};
    run_script("cli/limits.js", "pastEachLimit", {server.url()});
    EXPECT_LT(server.process().peak_memory(), 2 * memory_limit);
}

}  // namespace rowcast::testing
