#include "base/json.hpp"
#include "feed/runtime.hpp"
#include "rowcast/admin.hpp"

namespace rowcast {
namespace {

Result run_on_chosen(const Database& db, std::string_view statement, const DeadLetterChoice& choice,
                     const Params& more = {}) {
    Params params{choice.reader ? Param{reader_name(*choice.reader)} : Param{}, choice.position, {}};
    params.insert(params.end(), more.begin(), more.end());
    return db.runtime().pool().with(
        [&](Session& session) { return is_installed(session) ? session.run(statement, {}, params) : Result{}; });
}

}  // namespace

std::vector<DeadLetter> dead_letters(const Database& db, const DeadLetterChoice& choice, std::int64_t most) {
    std::vector<DeadLetter> letters;
    for (const Record& row : run_on_chosen(db, "dead_letters", choice, {most}).rows) {
        const std::string source = row.text(7);
        const std::string after = row.text(9);
        Entry entry{.index = row.number(4), .source = source, .after = after};
        entry.set_op(row.text(6));
        const Timestamp time{std::chrono::microseconds{row.number(5)}};
        letters.push_back({{row.number(2), row.number(3), row.number(4), time, source, entry.mark()},
                           row.text(0),
                           row.text(1),
                           entry.op,
                           {row.values[8].value_or("null")},
                           {entry.op == Op::gap ? json::quote(row.text(9)) : row.values[9].value_or("null")},
                           row.text(10),
                           row.flag(11)});
    }
    return letters;
}

std::int64_t retry_dead_letters(const Database& db, const DeadLetterChoice& choice) {
    return run_on_chosen(db, "retry_dead_letters", choice).changed;
}

std::int64_t discard_dead_letters(const Database& db, const DeadLetterChoice& choice) {
    return run_on_chosen(db, "discard_dead_letters", choice).changed;
}

}  // namespace rowcast
