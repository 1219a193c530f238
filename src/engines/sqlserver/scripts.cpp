#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "engines/sqlserver/engine.hpp"
#include "engines/sqlserver/images.hpp"

namespace rowcast::sqlserver {
namespace {

using Names = std::vector<std::string>;

/// An image's expressions, named as the columns that hold a change's own row. Odd slots are for its earlier one.
std::string named_values(const ImageSql& image) {
    std::string values = image.json + " AS image";
    for (std::size_t number = 0; number < image.bytes.size(); ++number) {
        values += fmt::format(", {} AS b{}", image.bytes[number], number * 2);
    }
    return values;
}

}  // namespace

std::string SqlServerEngine::capture_script(const FeedPlan& plan, const Capture& capture) const {
    const Table& table = capture.table;
    const Shape shape{capture};
    Names key_values;
    for (const std::string& name : table.key) {
        key_values.push_back("r." + identifier(name));
        // To a collation, 'a' and 'A ' may be one key.
        if (table.column(name)->type.find("char") != std::string::npos) {
            key_values.push_back(fmt::format("CAST(r.{} AS varbinary(1700))", identifier(name)));
        }
    }
    Names key_aliases;
    for (std::string& value : key_values) {
        value += " AS " + key_aliases.emplace_back(fmt::format("k{}", key_aliases.size()));
    }
    const auto earlier = [&](const std::string& value, const std::string& alias) {
        return fmt::format("LAG({}) OVER (PARTITION BY {} ORDER BY side) AS {}", value, join(key_aliases, ", "), alias);
    };

    const ImageSql new_image = image_sql(*this, capture, RowSource::inserted);
    std::string script;
    Substitutions values = describe_capture(plan, capture);
    values.insert({{"earlier_values", earlier("image", "earlier")}, {"byte_columns", ""}, {"byte_sizes", ""}});
    for (std::size_t number = 0; number < new_image.bytes.size(); ++number) {
        const Names pair{fmt::format("b{}", number * 2), fmt::format("b{}", (number * 2) + 1)};
        values["earlier_values"] += ", " + earlier(pair[0], pair[1]);
        values["byte_sizes"] += fmt::format(" + coalesce(DATALENGTH({}), 0)", pair[0]);
        for (const std::string& column : pair) {
            values["byte_columns"] += ", " + column;
            script += sql("widen_events", plan.feed, {{"column", column}}) + "\n";
        }
    }
    values.insert({
        {"table_to_check", literal(table.name)},
        {"qualified_trigger", identifier(table.schema) + "." + identifier(options().schema + "_" + values["capture"])},
        {"layout_id", std::to_string(shape.layout_id(plan.feed, table.name))},
        {"columns", join(shape.columns, ", ", [this](const std::string& name) { return identifier(name); })},
        {"key_values", join(key_values, ", ")},
        {"key_aliases", join(key_aliases, ", ")},
        {"old_values", named_values(image_sql(*this, capture, RowSource::deleted))},
        {"new_values", named_values(new_image)},
    });
    return script + sql("create_capture", plan.feed, values);
}

std::string SqlServerEngine::install_script(const FeedPlan& plan) const {
    std::string script = sql("create_feed", plan.feed, describe_plan(plan)) + "\n" + options_script(plan);
    for (const Capture& capture : plan.captures) {
        for (const Column& column : capture.columns) {
            if (column.type.ends_with(" HIDDEN")) {
                fail(ErrorKind::input,
                     "Column {} of {} is masked or encrypted, so a trigger would not see its values. Choose other "
                     "columns.",
                     column.name, capture.table.name);
            }
        }
        script += capture_script(plan, capture) + "\n";
    }
    return script;
}

std::pair<std::string, Params> SqlServerEngine::scan_batch(const Capture& capture, const std::string& bookmark,
                                                           std::size_t limit) const {
    const Table& table = capture.table;
    Substitutions values = describe_capture({}, capture);
    values["values"] = named_values(image_sql(*this, capture, RowSource::table));
    values["key"] = join(table.key, ", ", [this](const std::string& name) { return "r." + identifier(name); });
    Params params{limit};
    std::vector<json::Field> fields;
    if (!json::split_object(bookmark, fields)) {
        values["where"] = scan_condition(capture, "", params);
        return {sql("scan", {}, values), params};
    }

    // (a, b) > (x, y) as: a >= x AND (a > x OR b > y), whose first term lets the index seek.
    Names definitions;
    Names arguments;
    std::string condition;
    for (const std::string& name : table.key) {
        const std::string& type = table.column(name)->type;
        const std::string text = json::unquote(json::find(fields, json::escape(name)));
        const std::string bound = fmt::format("(SELECT k{} FROM @after)", definitions.size());
        definitions.push_back(fmt::format("k{} {}", definitions.size(), type == "timestamp" ? "binary(8)" : type));
        params.emplace_back(text);
        arguments.push_back(is_binary(type) ? "0x" + to_hex(from_base64(text).value_or(""))
                                            : fmt::format("${}", params.size()));
        condition +=
            fmt::format(fmt::runtime(name == table.key.back() ? "r.{0} > {1}" : "r.{0} >= {1} AND (r.{0} > {1} OR "),
                        identifier(name), bound);
    }
    values["where"] = scan_condition(capture, condition + std::string(table.key.size() - 1, ')'), params);
    values["key_definitions"] = join(definitions, ", ");
    values["key_arguments"] = join(arguments, ", ");
    return {sql("scan_bookmark", {}, values) + "\n" + sql("scan", {}, values), params};
}

}  // namespace rowcast::sqlserver
