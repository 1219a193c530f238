#include "base/text.hpp"
#include "engines/sqlserver/engine.hpp"
#include "engines/sqlserver/images.hpp"
#include "support/fixture.hpp"

namespace rowcast::testing {
namespace {

using sqlserver::Settings;

const Words both_drivers{"PostgreSQL", "ODBC Driver 17 for SQL Server", "ODBC Driver 18 for SQL Server", "FreeTDS"};

Error refusal(const std::string& address, const Words& drivers = {"FreeTDS"}) {
    return error_from([&] { std::ignore = Settings{address}.for_drivers(drivers); });
}

Capture capture_of_every_type() {
    Table table{.name = "dbo.[It's]]odd]", .schema = "dbo", .relation = "It's]odd", .key = {"c0", "c1", "c2"}};
    for (const char* type : {"nvarchar(9) COLLATE Latin1_General_CI_AS", "binary(4)", "datetime2(7)", "float", "real",
                             "money", "xml", "text", "image", "timestamp", "sql_variant", "hierarchyid", "geometry",
                             "geography", "assembly", "datetimeoffset(7)", "json"}) {
        table.columns.push_back({fmt::format("c{}", table.columns.size()), type});
    }
    return {table, std::nullopt};
}

/// Every batch that the engine can send: the statements that no other includes, and those that C++ assembles.
std::map<std::string, std::string> every_batch() {
    const sqlserver::SqlServerEngine engine{"Server=unused", {}};
    const Capture capture = capture_of_every_type();
    const FeedPlan plan{Feed::named("shop"), true, true, {capture}, {.retention = 1s}, "chat", 1};
    const auto [scan, scan_params] = engine.scan_batch(capture, R"({"c0":"a","c1":"AQ==","c2":"2027-01-02"})", 1);
    std::map<std::string, std::string> batches{{"create_capture", engine.install_script(plan)},
                                               {"scan", sqlserver::declare_parameters(scan, scan_params)}};
    std::string source = read_file(ROWCAST_SOURCE "/src/feed/catalog.sql");
    for (const auto& file : std::filesystem::directory_iterator{ROWCAST_SOURCE "/src/engines/sqlserver"}) {
        source += file.path().extension() == ".sql" ? read_file(file.path()) : "";
    }
    Substitutions values = engine.describe_capture(plan, capture);
    values.insert({{"role", "[reader]"}, {"reason", "N'why'"}, {"column", "b0"}, {"arguments", "$1, $2, $3, $4"}});
    constexpr std::string_view heading = "-- name: ";
    for (auto at = source.find(heading); at != std::string::npos; at = source.find(heading, at)) {
        at += heading.size();
        const std::string name = source.substr(at, source.find('\n', at) - at);
        const bool is_included =
            source.find("{{" + name + "}}") != std::string::npos || source.find("{{" + name + ":") != std::string::npos;
        if (!is_included && !batches.contains(name) && name != "scan_bookmark") {
            batches[name] = sqlserver::declare_parameters(engine.sql(name, plan.feed, values), Params(11, 1));
        }
    }
    return batches;
}

}  // namespace

TEST(SqlServerBatches, AllParseWithScriptDom) {
    const std::string checker = ROWCAST_BUILD "/dotnet/scriptdom/Check.dll";
    if (!std::filesystem::exists(checker)) {
        GTEST_SKIP() << "scripts/setup-dotnet has not built the parser";
    }
    const Scratch folder;
    for (auto [name, batch] : every_batch()) {
        for (auto marker = batch.find(" = ?"); marker != std::string::npos; marker = batch.find(" = ?")) {
            batch.replace(marker, 4, " = 1");
        }
        write_file(folder / (name + ".sql"), batch);
    }
    const Outcome outcome = run({ROWCAST_SOURCE "/scripts/dotnet", checker, folder.path()});
    EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
    EXPECT_GT(std::stoi(outcome.output.substr(outcome.output.rfind('\n', outcome.output.size() - 2) + 1)), 90);

    write_file(folder / "planted.sql", "EXEC (N'EXEC (N''SEND ON CONVERSATON @h;'');');");
    EXPECT_THAT(run({ROWCAST_SOURCE "/scripts/dotnet", checker, folder.path()}).output,
                HasSubstr("planted.sql (dynamic) (dynamic)"));
}

TEST(SqlServerAddresses, AdoNetStringsBecomeOdbcOnes) {
    EXPECT_EQ(Settings{"Data Source=.;Initial Catalog=Shop;Integrated Security=True"}.for_drivers(both_drivers),
              "Driver={ODBC Driver 18 for SQL "
              "Server};app=rowcast;database=Shop;encrypt=yes;server=localhost;trusted_connection=yes;");
    EXPECT_EQ(
        Settings{" SERVER = tcp:db,1444 ; User ID=ann; PWD='a''b;' ;;MultipleActiveResultSets=True;Encrypt=False;\r\n"}
            .for_drivers({"FreeTDS"}),
        "Driver={FreeTDS};app=rowcast;clientcharset=UTF-8;encrypt=no;encryption=request;port=1444;pwd={a'b;};server="
        "db;tds_version=7.4;uid=ann;");
    EXPECT_THAT(Settings{"sqlserver://ann:p%40ss@db:1444/Shop?TrustServerCertificate=true"}.for_drivers(both_drivers),
                HasSubstr("database=Shop;encrypt=yes;pwd=p@ss;server=db,1444;trustservercertificate=yes;uid=ann;"));
    EXPECT_THAT(Settings{"Driver={freetds};Server=db;PWD={a}}b};REALM=x"}.for_drivers(both_drivers),
                AllOf(StartsWith("Driver={FreeTDS}"), HasSubstr("encryption=require;pwd=a}b;realm=x")));
}

TEST(SqlServerAddresses, WhatCannotBeHonouredIsRefusedWithoutThePassword) {
    EXPECT_THAT(refusal("Server=db;Encrypt=true"), IsError(ErrorKind::input, "verify the server's certificate"));
    EXPECT_THAT(refusal("Server=db;Encrypt=Strict;TrustServerCertificate=true"), IsError(ErrorKind::input, "verify"));
    EXPECT_THAT(refusal("Server=db;Password='a};b'"), IsError(ErrorKind::input, "FreeTDS cannot take"));
    EXPECT_THAT(Settings{"Server=db;Password='a};b'"}.for_drivers(both_drivers), HasSubstr("pwd={a}};b};"));
    EXPECT_THAT(refusal("Server=db;Encrypt=maybe"), IsError(ErrorKind::input, "true or false"));
    EXPECT_THAT(refusal("Server=db;Encript=true"), IsError(ErrorKind::input, "Did you mean 'encrypt'?"));
    EXPECT_THAT(refusal("Server=db;Column Encryption Setting=Enabled"), IsError(ErrorKind::input, "Always Encrypted"));
    EXPECT_THAT(refusal("Server=db;Authentication=Active Directory Default"), IsError(ErrorKind::input, "Entra"));
    EXPECT_THAT(refusal("Server=db", {"PostgreSQL"}), IsError(ErrorKind::input, "apt install tdsodbc"));
    for (const char* address :
         {"Server=db;Password=x;hunter2", "Server=db;Password=x;hunter2=y", "Server=db;Password='hunter2",
          "sqlserver://a:hunter2/x@db", "Initial Catalog=Shop;Password=hunter2"}) {
        EXPECT_THAT(refusal(address).what(), Not(HasSubstr("hunter2")));
    }
}

TEST(SqlServerBatches, ParametersAreFoundOutsideNamesAndLiteralsOnly) {
    EXPECT_EQ(sqlserver::declare_parameters("SELECT $2, [a]]$1], 'b''$1' -- it's $1\n, $1, $3", {7, {}, "x"}),
              "DECLARE @arg1 bigint = ?, @arg3 nvarchar(4000) = ?;\nSELECT NULL, [a]]$1], 'b''$1' -- it's $1\n, @arg1, "
              "@arg3");
}

TEST(SqlServerImages, MicrosoftsSpellingsBecomeRowcasts) {
    Shape shape;
    shape.columns = {"float", "real", "null", "url", "at", "id", "bytes", "lost", "variant"};
    const std::vector<std::optional<std::string>> bytes{"", "other", std::string{"\0\xff", 2}};
    std::string buffer;
    EXPECT_EQ(
        sqlserver::ImageReader{shape}.read(
            R"({"0f":"3.0000000000000004e-001","1r":"1.0000000149011612e-001","3j":"a\/b","4z":"2027-01-02T10:00:00.1234567+00:00",)"
            R"("5u":"0F8FAD5B-D9CB-469F-A165-70867728950E","6b":1,"7x":0,"8n12":"1.10"})",
            bytes, 2, buffer),
        R"({"float":0.30000000000000004,"real":0.1,"null":null,"url":"a/b","at":"2027-01-02T10:00:00.1234567Z",)"
        R"("id":"0f8fad5b-d9cb-469f-a165-70867728950e","bytes":"AP8=","variant":1.10})");
}

}  // namespace rowcast::testing
