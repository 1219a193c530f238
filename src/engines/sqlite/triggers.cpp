#include "base/errors.hpp"
#include "base/text.hpp"
#include "engines/sqlite/index_sql.hpp"
#include "engines/sqlite/tables.hpp"
#include "feed/shape.hpp"

namespace rowcast::sqlite {
namespace {

/// An update stores two rows, and SQLite allows a table 2,000 columns.
constexpr std::size_t most_columns = 990;
constexpr std::size_t message_width = 4;

using Names = std::vector<std::string>;

/// `stem0`, `stem1`, … for the numbers from `first` up to `end`.
Names numbered(std::string_view stem, std::size_t first, std::size_t end) {
    Names names;
    for (std::size_t number = first; number < end; ++number) {
        names.push_back(fmt::format("{}{}", stem, number));
    }
    return names;
}

Names prefixed(std::string_view prefix, Names names) {
    for (std::string& name : names) {
        name.insert(0, prefix);
    }
    return names;
}

std::string pairwise(const Names& left, const Names& right, std::string_view comparison, std::string_view connective) {
    Names terms;
    for (std::size_t index = 0; index < left.size(); ++index) {
        terms.push_back(fmt::format("{} {} {}", left[index], comparison, right[index]));
    }
    return join(terms, connective);
}

class TriggerWriter {
public:
    TriggerWriter(Session& session, const Capture& capture)
        : session_(session), engine_(session.engine()), capture_(capture), table_(capture.table) {}

    std::string script(const FeedPlan& plan) {
        const Shape shape{capture_};
        const Names columns = quoted(shape.columns);
        const Names key = quoted(table_.key);
        const bool has_rowid = !session_.run("find_table", {}, {table_.name}).one().flag(2);
        const Names identity = has_rowid ? Names{rowid_name()} : key;
        const Names identity_slots = numbered("i", 0, identity.size());
        const Names noted =
            prefixed(engine_.object(Engine::capture_stem(plan.feed, table_.name) + "_displaced") + ".", identity_slots);
        const std::string relation = engine_.identifier(table_.relation);
        // Inside a trigger, these two names mean its rows.
        const bool needs_alias =
            equal_ignoring_case(table_.relation, "new") || equal_ignoring_case(table_.relation, "old");
        const Names own_identity = prefixed((needs_alias ? "watched" : relation) + ".", identity);

        Names conflicts = unique_conflicts();
        if (has_rowid) {
            conflicts.push_back(fmt::format("{0} = NEW.{0}", identity.front()));
        }
        Substitutions values = engine_.describe_capture(plan, capture_);
        values.insert({
            {"relation", relation},
            {"source", relation + (needs_alias ? " AS watched" : "")},
            {"layout_id", std::to_string(shape.layout_id(plan.feed, table_.name))},
            {"columns", join(columns, ", ")},
            {"slots", join(numbered("v", 0, columns.size()), ", ")},
            {"old_slots", join(numbered("v", columns.size(), columns.size() * 2), ", ")},
            {"new_values", join(prefixed("NEW.", columns), ", ")},
            {"old_values", join(prefixed("OLD.", columns), ", ")},
            {"identity", join(identity, ", ")},
            {"identity_slots", join(identity_slots, ", ")},
            {"conflicts", join(conflicts, " OR ")},
            {"row_is_old", pairwise(own_identity, prefixed("OLD.", identity), "=", " AND ")},
            {"row_is_noted", pairwise(own_identity, noted, "=", " AND ")},
            {"note_is_new", pairwise(prefixed("NEW.", identity), noted, "=", " AND ")},
            {"note_is_old", pairwise(prefixed("OLD.", identity), identity_slots, "=", " AND ")},
            {"key_changed",
             key.empty() ? "0"
                         : pairwise(prefixed("OLD.", key), prefixed("NEW.", key), "COLLATE BINARY IS NOT", " OR ")},
        });
        for (const std::string operation : {"insert", "update"}) {
            values["kind"] = engine_.literal(operation.substr(0, 1));
            values["note_is_moved"] = operation == "update" ? values["note_is_old"] : "0";
            values["displaced_by_" + operation] = engine_.sql("report_displaced", plan.feed, values);
        }
        std::string script = engine_.sql("create_capture", plan.feed, values);
        if (plan.pinned) {
            values["names"] = join(shape.columns, ", ", [&](const std::string& name) { return engine_.literal(name); });
            values["count"] = std::to_string(columns.size());
            script += "\n" + engine_.sql("check_table_fits", plan.feed, values);
        }
        return script;
    }

private:
    [[nodiscard]] Names quoted(Names names) const {
        for (std::string& name : names) {
            name = engine_.identifier(name);
        }
        return names;
    }

    [[nodiscard]] std::string rowid_name() const {
        for (const char* name : {"rowid", "_rowid_", "oid"}) {
            const auto shadows = [&](const Column& column) { return equal_ignoring_case(column.name, name); };
            if (std::ranges::none_of(table_.columns, shadows)) {
                return name;
            }
        }
        fail(ErrorKind::input, "{} has columns named rowid, _rowid_ and oid. Rename one to watch it.", table_.name);
    }

    /// The value that an index's expression has for the row that is being written.
    [[nodiscard]] std::string for_new_row(const std::string& expression) const {
        Names inputs{"NULL"};
        for (const Column& column : table_.columns) {
            const std::string_view start = std::string_view{column.name}.substr(0, column.name.find_first_of("\"`'"));
            if (lower(expression).find(lower(start)) != std::string::npos) {
                inputs.push_back(fmt::format("NEW.{0} AS {0}", engine_.identifier(column.name)));
            }
        }
        return fmt::format("(SELECT {} FROM (SELECT {}))", expression, join(inputs, ", "));
    }

    /// A column's value in the row that is being written. REPLACE puts its default in place of a forbidden NULL.
    [[nodiscard]] std::string written_value(const Record& term) const {
        const std::string value = "NEW." + engine_.identifier(term.text(0));
        return term.is_null(2) ? value : fmt::format("coalesce({}, {})", value, term.text(2));
    }

    /// For each unique index, the condition that a row has the new row's entry in it.
    [[nodiscard]] Names unique_conflicts() const {
        Names conflicts;
        for (const Record& index : session_.run("unique_indexes", {}, {table_.name}).rows) {
            const IndexSql source = parse_index_sql(index.text(1));
            Names tests;
            for (const Record& term : session_.run("index_terms", {}, {index.text(0), table_.name}).rows) {
                const std::string own =
                    term.is_null(0) ? source.terms.at(tests.size()) : engine_.identifier(term.text(0));
                tests.push_back(fmt::format("({}) = {} COLLATE {}", own,
                                            term.is_null(0) ? for_new_row(own) : written_value(term),
                                            engine_.identifier(term.text(1))));
            }
            if (!source.condition.empty()) {
                tests.push_back("(" + source.condition + ")");
            }
            conflicts.push_back("(" + join(tests, " AND ") + ")");
        }
        return conflicts;
    }

    Session& session_;
    const Engine& engine_;
    const Capture& capture_;
    const Table& table_;
};

}  // namespace

std::string install_script(Session& session, const FeedPlan& plan) {
    const Engine& engine = session.engine();
    std::size_t width = message_width;
    for (const Capture& capture : plan.captures) {
        if (capture.columns.empty() || capture.columns.size() > most_columns) {
            fail(ErrorKind::input, "On SQLite, 1 to {} columns of a table can be captured. Choose some of those of {}.",
                 most_columns, capture.table.name);
        }
        width = std::max(width, capture.columns.size() * 2);
    }
    Substitutions values = engine.describe_plan(plan);
    values["value_columns"] = join(numbered("v", 0, width), ", ");
    std::string script = engine.sql("create_feed", plan.feed, values) + "\n" + engine.options_script(plan);
    if (const std::int64_t present = session.run("events_width", plan.feed).one().number(0); present > 0) {
        for (const std::string& column : numbered("v", static_cast<std::size_t>(present), width)) {
            script += engine.sql("widen_events", plan.feed, {{"column", column}}) + "\n";
        }
    }
    for (const Capture& capture : plan.captures) {
        script += TriggerWriter{session, capture}.script(plan) + "\n";
    }
    if (plan.pinned) {
        script += engine.sql("check_feed_fits", plan.feed, {{"width", std::to_string(width)}}) + "\n";
    }
    return script;
}

}  // namespace rowcast::sqlite
