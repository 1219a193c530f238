#include "live/selection.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"
#include "base/errors.hpp"
#include "base/number.hpp"
#include "base/text.hpp"
#include "rowcast/call.hpp"
#include "watch/choice.hpp"

namespace rowcast::live {
namespace {

/// Each change is tested against each client's filter, so these are short.
constexpr std::size_t longest_wish = 4096;

bool is_scalar(std::string_view value) {
    return value != "null" && !value.starts_with('{') && !value.starts_with('[');
}

/// The same for values that a filter finds equal, and seldom for others.
void append_print(std::string& out, Kind kind, std::string_view text) {
    text = trim(text);
    const auto uuid = kind == Kind::uuid ? Uuid::parse(text) : std::nullopt;
    const bool may_be_number = kind == Kind::number || kind == Kind::any;
    if (const auto number = may_be_number ? Number::parse(text) : std::nullopt) {
        // Adding zero makes -0 the same as 0. What no double holds shares one print.
        const double real = parse_number<double>(text.substr(text.starts_with('+') ? 1 : 0)).value_or(0) + 0.0;
        out.append(std::bit_cast<std::array<char, sizeof real>>(std::isnan(real) ? 0 : real).data(), sizeof real);
    } else {
        out += uuid ? uuid->text() : text;
    }
    out += '\0';
}

bool has_type(const Column& column, std::initializer_list<std::string_view> types) {
    const std::string type = lower(column.type);
    return contains(types, trim_end(std::string_view{type}.substr(0, std::min(type.find('('), type.find(" collate")))));
}

std::optional<Param> for_database(const Column& column, const Filter::Equality& equality) {
    if (column.kind != equality.kind) {
        return std::nullopt;
    }
    if (column.kind == Kind::number && has_type(column, {"int", "integer", "bigint", "smallint", "tinyint"})) {
        return parse_number<std::int64_t>(equality.value).has_value()
                   ? std::optional<Param>{parse_number<std::int64_t>(equality.value)}
                   : std::nullopt;
    }
    if (column.kind == Kind::uuid) {
        return Uuid::parse(equality.value).value_or(Uuid{}).text();
    }
    // SQL Server's own `text` cannot be compared. It alone has a collation in its type.
    const bool is_text = has_type(column, {"varchar", "nvarchar", "character varying"}) || lower(column.type) == "text";
    return column.kind == Kind::text && is_text && !contains(equality.value, '\0')
               ? std::optional<Param>{equality.value}
               : std::nullopt;
}

}  // namespace

Wish Wish::read(std::string_view json) {
    constexpr const char* usage = "The options must be an object with any of `where`, `parameters` and `after`.";
    std::vector<json::Field> fields;
    if (json != "null" && !json::split_object(json, fields)) {
        throw HubError{usage};
    }
    if (json.size() > longest_wish) {
        throw HubError{fmt::format("The options may take {} bytes.", longest_wish)};
    }
    Wish wish;
    std::vector<json::Field> parameters;
    for (const auto& [name, value] : fields) {
        const std::string key = lower(name);
        if ((key == "where" || key == "after") && json::is_string(value)) {
            (key == "where" ? wish.where : wish.after) = json::unquote(value);
        } else if (value != "null" && (key != "parameters" || !json::split_object(value, parameters))) {
            throw HubError{usage};
        }
    }
    for (const auto& [name, value] : parameters) {
        if (!is_scalar(value)) {
            throw HubError{"A parameter must be a text, a number, true or false."};
        }
        wish.parameters.emplace(json::unescape(name), json::unquote(value));
    }
    return wish;
}

Selection::Selection(std::shared_ptr<const View> shown, const User& user, const Wish& wish)
    : view_(std::move(shown)), identity_(view_->meaning) {
    const View& view = *view_;
    std::map<std::string, Parameter> claims;
    for (const std::string& name : view.claims) {
        const auto claim =
            name == "sub" && !user.claim(name) && !user.id.empty() ? Json{json::quote(user.id)} : user.claim(name);
        if (!claim || !is_scalar(claim->text)) {
            throw HubError{fmt::format("'{}' needs the claim '{}', with a single value.", view.name, name)};
        }
        claims.emplace(name, json::unquote(claim->text));
    }
    try {
        add(view.options.where, claims, view.table);
    } catch (const Error&) {
        throw HubError{fmt::format("A claim has a value of another type than '{}' needs.", view.name)};
    }
    try {
        add(wish.where, wish.parameters, view.exposed);
    } catch (const Error& error) {
        throw HubError{error.what()};
    }
    if (!trim(wish.where).empty() && !conditions_.back().filter.is_cheap()) {
        throw HubError{fmt::format("A client's filter may have {}.", Filter::cheap_means)};
    }
    digest_ = digest(identity_);
    std::ranges::stable_sort(equalities_, {}, &Filter::Equality::column);
    for (const auto& [column, kind, value] : equalities_) {
        const bool is_printable = kind != Kind::boolean && kind != Kind::instant && kind != Kind::time_of_day;
        if (is_printable && (probe_.empty() || probe_.back().first != json::escape(column))) {
            probe_.emplace_back(json::escape(column), kind);
            append_print(fingerprint_, kind, value);
        }
    }
}

void Selection::add(std::string_view where, const std::map<std::string, Parameter>& parameters, const Table& table) {
    identity_ += json::quote(where) + std::to_string(parameters.size());
    for (const auto& [name, value] : parameters) {
        identity_ += json::quote(name) + json::quote(value.text);
    }
    if (trim(where).empty()) {
        return;
    }
    Condition& condition = conditions_.emplace_back(
        Condition{{where, parameters, [&](const std::string& name) { return find_column(table, name); }}});
    std::ranges::transform(condition.filter.columns(), std::back_inserter(condition.escaped_columns), json::escape);
    std::ranges::move(condition.filter.equalities(), std::back_inserter(equalities_));
}

std::optional<bool> Selection::matches(Fields row) const {
    thread_local std::vector<std::string_view> values;
    for (const auto& [filter, columns] : conditions_) {
        values.clear();
        for (const std::string& column : columns) {
            if (values.emplace_back(json::find(row, column)).empty()) {
                return std::nullopt;
            }
        }
        try {
            if (!filter.matches(values)) {
                return false;
            }
        } catch (const Error&) {
            return false;  // A text that is not Unicode equals nothing.
        }
    }
    return true;
}

bool Selection::fingerprint(const Probe& probe, Fields row, std::string& out) try {
    out.clear();
    std::string buffer;
    for (const auto& [column, kind] : probe) {
        const std::string_view value = json::find(row, column);
        if (value.empty()) {
            return false;
        }
        append_print(out, kind, json::unquote(value, buffer));
    }
    return true;
} catch (const Error&) {
    return true;
}

Capture Selection::capture() const {
    Capture capture{view_->table, view_->needs};
    for (const Filter::Equality& equality : equalities_) {
        if (auto value = for_database(*view_->table.column(equality.column), equality)) {
            capture.only.emplace_back(equality.column, std::move(*value));
        }
    }
    return capture;
}

void Selection::append_token(std::string& out, Cursor cursor) const {
    append_integer(out, cursor.position);
    append_integer(out += '.', cursor.stamp);
    (out += '.') += digest_;
}

std::optional<Cursor> Selection::read_token(std::string_view token) const {
    const std::size_t first = token.find('.');
    const std::size_t last = token.rfind('.');
    if (first == last || token.substr(last + 1) != digest_) {
        return std::nullopt;
    }
    const auto position = parse_number<std::int64_t>(token.substr(0, first));
    const auto stamp = parse_number<std::int64_t>(token.substr(first + 1, last - first - 1));
    return position.value_or(-1) >= 0 && stamp ? std::optional{Cursor{*position, *stamp}} : std::nullopt;
}

}  // namespace rowcast::live
