#include "engines/postgres/pages.hpp"

#include "base/text.hpp"

namespace rowcast::postgres {
namespace {

namespace column {
enum : std::uint8_t { first, count, stamp, lsn, tx, time, op, source, key, old_row, new_row };
}

constexpr Timestamp postgres_epoch{946684800s};

/// The end of the batch that a reply's first row describes.
Cursor described_end(const Reply& reply) {
    return {reply.integer(0, column::first) + reply.integer(0, column::count) - 1, reply.integer(0, column::stamp)};
}

}  // namespace

Step PageReader::read_step(const Reply& reply) {
    Step step{.head = described_end(reply),
              .is_bulky = !reply.text(0, column::source).empty(),
              .bell_rings = !reply.text(0, column::op).empty()};
    if (reply.rows() > 1) {
        step.after = {reply.integer(0, column::first) - 1,
                      parse_number<std::int64_t>(reply.text(0, column::key)).value_or(0)};
        read_batch(reply, 1, step.head.stamp, step.after.position, step.page);
    }
    return step;
}

Page PageReader::read_page(const Reply& reply, Cursor after) {
    Page page;
    const Cursor end = described_end(reply);
    page.continuous = end.stamp == after.stamp && end.position >= after.position;
    page.entries.reserve(static_cast<std::size_t>(reply.rows()));
    for (int row = 1; page.continuous && row < reply.rows();) {
        row = read_batch(reply, row, reply.integer(row, column::stamp), after.position, page);
    }
    return page;
}

/// Adds the entries past `after` of the batch that begins at `row`, and returns the next batch's row.
int PageReader::read_batch(const Reply& reply, int row, std::int64_t stamp, std::int64_t after, Page& page) {
    const std::int64_t first = reply.integer(row, column::first);
    const std::int64_t count = reply.integer(row, column::count);
    int end = row;
    while (end < reply.rows() && reply.integer(end, column::first) == first) {
        ++end;
    }
    if (end - row != count) {
        // Somebody deleted entries, so the others' ranks are unknown.
        page.entries.emplace_back(Entry{.cursor = {first + count - 1, stamp}}).set_op({});
        return end;
    }
    order_.clear();
    for (; row < end; ++row) {
        order_.emplace_back(reply.integer(row, column::lsn), reply.integer(row, column::tx), row);
    }
    std::ranges::sort(order_);
    for (std::int64_t place = std::max(first, after + 1); place < first + count; ++place) {
        read_entry(reply, std::get<2>(order_[static_cast<std::size_t>(place - first)]), {place, stamp}, page);
    }
    return end;
}

void PageReader::read_entry(const Reply& reply, int row, Cursor cursor, Page& page) {
    const std::string_view op = reply.text(row, column::op);
    std::string_view key = reply.text(row, column::key);
    if (op != "m" && key != heading_) {
        std::vector<std::string_view> parts;
        const bool is_whole = json::split_array(key, parts) && parts.size() == 2;
        heading_ = key;
        key_names_ = is_whole ? parts[0] : "";
        notation_ = Notation{is_whole ? parts[1] : ""};
    }
    key = op == "m" ? key : key_names_;

    const Entry previous = page.entries.empty() ? Entry{} : page.entries.back();
    const auto keep = [&](std::string_view value, std::string_view kept = {}) {
        if (value.data() == nullptr) {
            return value;
        }
        return kept.data() != nullptr && value == kept ? kept : page.text.keep(value);
    };
    const auto keep_json = [&](std::string_view value) {
        static const Notation plain;
        return keep(value.data() == nullptr || op == "g" ? value
                                                         : (op == "m" ? plain : notation_).convert(value, buffer_));
    };
    page.entries.push_back({.cursor = cursor,
                            .time = postgres_epoch + std::chrono::microseconds{reply.integer(row, column::time)},
                            .source = keep(reply.text(row, column::source), previous.source),
                            .key = keep(key, previous.key),
                            .before = keep_json(reply.text(row, column::old_row)),
                            .after = keep_json(reply.text(row, column::new_row))});
    page.entries.back().set_op(op);
}

}  // namespace rowcast::postgres
