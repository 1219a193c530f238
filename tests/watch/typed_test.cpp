#include <any>

#include "support/fixture.hpp"

namespace rowcast::testing {

using namespace std::chrono;

struct Entity {
    int id = 0;
};
BOOST_DESCRIBE_STRUCT(Entity, (), (id))

struct Person : Entity {
    std::string firstName;
    std::optional<std::string> second_name;
    std::any scratch;
};
BOOST_DESCRIBE_STRUCT(Person, (Entity), (firstName, second_name, scratch))

struct Customers {
    int id = 0;
    std::optional<std::string> name;
};
BOOST_DESCRIBE_STRUCT(Customers, (), (id, name))

struct Player {
    std::string nickname;
    int score = -1;
};
BOOST_DESCRIBE_STRUCT(Player, (), (nickname, score))

struct Tiny {
    std::int8_t score = 0;
};
BOOST_DESCRIBE_STRUCT(Tiny, (), (score))

enum class Tier : std::uint8_t { bronze = 1, solid_gold = 3 };
BOOST_DESCRIBE_ENUM(Tier, bronze, solid_gold)

struct Everything {
    std::int64_t id = 0;
    bool flag = false;
    double ratio = 0;
    Decimal price;
    std::string label;
    Bytes photo;
    Uuid token;
    year_month_day born{};
    sys_time<milliseconds> seen;
    seconds opens{};
    Tier by_name = Tier::bronze;
    std::optional<Tier> by_number;
    std::vector<int> list;
    Entity nested;
    std::optional<int> nothing;
};
BOOST_DESCRIBE_STRUCT(Everything, (),
                      (id, flag, ratio, price, label, photo, token, born, seen, opens, by_name, by_number, list, nested,
                       nothing))

}  // namespace rowcast::testing

template <>
inline const rowcast::Mapping rowcast::mapping<rowcast::testing::Player>{
    .table = "customers", .map = {{"name", "nickname"}}, .ignore = {"score"}};

namespace rowcast::testing {

ROWCAST_ON_EVERY_ENGINE(Typed);

namespace {

template <class T>
Error refusal(const Database& db, const std::string& table, const WatchOptions& options = {}) {
    return error_from([&] { watch<T>(db, table, [](const auto&) {}, options).stop(); });
}

}  // namespace

TEST_P(Typed, MembersMatchWhateverTheCaseBlanksOrUnderscores) {
    sql(R"sql(CREATE TABLE people (id int PRIMARY KEY, first_name varchar(9), "Second Name" varchar(9), secret int))sql");
    Inbox<Change<Person>> changes;
    const auto people = watch<Person>(open(), "people", changes.sink(), {.ignore = {"scratch"}});
    sql(R"sql(INSERT INTO people VALUES (7, 'Ann', NULL, 1); UPDATE people SET "Second Name" = 'Lee')sql");
    const auto inserted = changes.next();
    EXPECT_EQ(inserted.row.id, 7);
    EXPECT_EQ(inserted.row.firstName, "Ann");
    EXPECT_EQ(inserted.row.second_name, std::nullopt);
    const auto updated = changes.next();
    EXPECT_EQ(updated.row.second_name, "Lee");
    EXPECT_EQ(updated.old.value_or(Person{}).firstName, "Ann");
    EXPECT_THAT(updated.changed, ElementsAre("second_name"));
}

TEST_P(Typed, TheTableAndTheMapComeFromTheArgumentsTheMappingOrTheTypeInThatOrder) {
    sql(R"sql(CREATE TABLE "Team Members" (id int PRIMARY KEY, name varchar(9), "100%-sure" varchar(9)))sql");
    const Database db = open();
    Inbox<Change<Customers>> by_type;
    Inbox<Change<Player>> by_mapping;
    Inbox<Change<Player>> by_argument;
    const auto first = watch<Customers>(db, by_type.sink());
    const auto second = watch<Player>(db, by_mapping.sink());
    const auto third = watch<Player>(db, "Team Members", by_argument.sink(), {.map = {{"100%-sure", "nickname"}}});
    sql(R"sql(INSERT INTO customers VALUES (1, 'Ann', 5); INSERT INTO "Team Members" VALUES (1, 'no', 'yes'))sql");
    EXPECT_EQ(by_type.next().row.name, "Ann");
    const Player player = by_mapping.next().row;
    EXPECT_EQ(player.nickname, "Ann");
    EXPECT_EQ(player.score, -1);
    EXPECT_EQ(by_argument.next().row.nickname, "yes");
}

TEST_P(Typed, EveryMemberTypeIsFilled) {
    const bool pg = on("postgres");
    const bool ms = on("sqlserver");
    const auto pick = [&](const char* postgres, const char* sqlserver, const char* sqlite) {
        return pg ? postgres : (ms ? sqlserver : sqlite);
    };
    sql(fmt::format(
        "CREATE TABLE things (id bigint PRIMARY KEY, flag {}, ratio float, price {}, label {}, photo {}, token {}, "
        "born date, "
        "seen {}, opens time, by_name varchar(20), by_number smallint, list {}, nested {}, \"nothing\" int)",
        pick("boolean", "bit", "boolean"), pick("numeric", "numeric(38, 10)", "text"),
        pick("text", "nvarchar(max)", "text"), pick("bytea", "varbinary(max)", "blob"),
        pick("uuid", "uniqueidentifier", "text"), pick("timestamptz", "datetimeoffset", "datetime"),
        pick("int[]", "varchar(20)", "json"), pick("jsonb", "varchar(20)", "text")));
    Inbox<Change<Everything>> changes;
    Inbox<Error> errors;
    const auto things = watch<Everything>(open(), "things", changes.sink(), {.on_error = errors.sink()});
    const std::string label = "¢ Привет \"" + std::string(8000, 'x');
    sql(fmt::format(
        "INSERT INTO things VALUES (9007199254740993, '1', 123.0001002, '12345678901234567890.0123456789', {}'{}', {}, "
        "'0F8FAD5B-D9CB-469F-A165-70867728950E', '1969-07-20', '2027-01-02 12:15:00.123+02:00', '09:30:00', "
        "'Solid Gold', 1, '{}', '{{\"ID\": 4}}', NULL)",
        pick("", "N", ""), label, pick("'\\x00ff'", "0x00ff", "x'00ff'"), pick("{1,2}", "[1,2]", "[1, 2]")));
    const Everything row = changes.next().row;
    EXPECT_EQ(row.id, 9007199254740993);
    EXPECT_TRUE(row.flag);
    EXPECT_EQ(row.ratio, 123.0001002);
    EXPECT_EQ(row.price.text(), "12345678901234567890.0123456789");
    EXPECT_EQ(row.label, label);
    EXPECT_EQ(row.photo, (Bytes{std::byte{0}, std::byte{255}}));
    EXPECT_EQ(row.token.text(), "0f8fad5b-d9cb-469f-a165-70867728950e");
    EXPECT_TRUE(row.born == 1969y / 7 / 20);
    EXPECT_TRUE(row.seen == sys_days{2027y / 1 / 2} + 10h + 15min + 123ms);
    EXPECT_TRUE(row.opens == 9h + 30min);
    EXPECT_EQ(row.by_name, Tier::solid_gold);
    EXPECT_EQ(row.by_number, Tier::bronze);
    EXPECT_THAT(row.list, ElementsAre(1, 2));
    EXPECT_EQ(row.nested.id, 4);
    EXPECT_EQ(row.nothing, std::nullopt);
}

TEST_P(Typed, ARowTypeThatDoesNotFitIsRefusedWithNothingLeft) {
    sql(R"sql(CREATE TABLE twins (id int PRIMARY KEY, first_name int, "First Name" int, second_name int);
              CREATE TABLE strangers (other int PRIMARY KEY))sql");
    remember_objects();
    const Database db = open();
    const WatchOptions ignore{.ignore = {"scratch"}};
    EXPECT_THAT(refusal<Person>(db, "twins", ignore),
                AllOf(IsError(ErrorKind::input, "'first_name'"), IsError(ErrorKind::input, "First Name")));
    EXPECT_THAT(refusal<Person>(db, "strangers", ignore), IsError(ErrorKind::input, "shares no column"));
    EXPECT_THAT(refusal<Person>(db, "customers", ignore),
                IsError(ErrorKind::input, "Member 'firstName' has no column"));
    EXPECT_THAT(refusal<Person>(db, "customers"), IsError(ErrorKind::input, "No column can fill member scratch"));
    EXPECT_THAT(refusal<Customers>(db, "customers", {.map = {{"nmae", "name"}}}),
                IsError(ErrorKind::input, "Did you mean 'name'"));
    EXPECT_THAT(refusal<Customers>(db, "customers", {.map = {{"", "name"}}}),
                IsError(ErrorKind::input, "no column ''"));
    EXPECT_THAT(refusal<Customers>(db, "customers", {.map = {{"name", "nam"}}}),
                IsError(ErrorKind::input, "no member 'nam'"));
    EXPECT_THAT(refusal<Customers>(db, "customers", {.map = {{"id", "name"}}}),
                IsError(ErrorKind::input, "both match"));
    EXPECT_TRUE(is_as_found());
}

TEST_P(Typed, ATemporaryWatchReportsAValueThatDoesNotFitAndGoesOn) {
    Inbox<Change<Tiny>> changes;
    Inbox<Error> errors;
    const auto tiny = watch<Tiny>(open(), "customers", changes.sink(), {.on_error = errors.sink()});
    sql("INSERT INTO customers VALUES (1, 'a', 1000), (2, 'b', NULL), (3, 'c', 3)");
    EXPECT_EQ(changes.next().row.score, 3);
    EXPECT_THAT(errors.next(),
                IsError(ErrorKind::value, R"(key {"id":1}: column 'score': 1000 is not a whole number)"));
    EXPECT_THAT(errors.next(), IsError(ErrorKind::value, "NULL"));
}

TEST_P(Typed, ANamedWatchBlocksOnSuchAValueUnlessItParks) {
    Inbox<Change<Tiny>> changes;
    Inbox<Error> errors;
    WatchOptions options{.name = "audit", .on_error = errors.sink()};
    const Database db = open();
    auto tiny = watch<Tiny>(db, "customers", changes.sink(), options);
    sql("INSERT INTO customers VALUES (1, 'a', 1), (2, 'b', 1000), (3, 'c', 3)");
    EXPECT_THAT(errors.take(2), ::testing::Each(IsError(ErrorKind::value, "blocked")));
    tiny.stop();
    EXPECT_EQ(changes.drain().size(), 1);

    options.on_refused = OnRefused::park;
    tiny = watch<Tiny>(db, "customers", changes.sink(), options);
    EXPECT_EQ(changes.next().row.score, 3);
    tiny.stop();
    const auto letters = dead_letters(db);
    ASSERT_EQ(letters.size(), 1);
    EXPECT_EQ(field(letters[0].after.text, "score"), "1000");

    EXPECT_EQ(retry_dead_letters(db, {.reader = "audit"}), 1);
    Recorder mended{db, "customers", {.name = "audit", .columns = {"score"}}};
    EXPECT_EQ(mended.changes.next().id(), letters[0].id());
    eventually([&] { return dead_letters(db).empty(); });
}

TEST_P(Typed, AColumnThatWasNotCapturedDiffersFromNull) {
    watch<Entity>(open(), "customers", [](const auto&) {}, {.name = "audit"}).stop();
    insert(1);
    Inbox<Change<Customers>> changes;
    const auto wider = watch<Customers>(open(), changes.sink(), {.name = "audit"});
    sql("INSERT INTO customers (id) VALUES (2)");
    EXPECT_THAT(changes.next().missing, ElementsAre("name"));
    EXPECT_THAT(changes.next().missing, IsEmpty());
}

}  // namespace rowcast::testing
