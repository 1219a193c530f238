#pragma once

#include <exception>
#include <functional>
#include <set>
#include <tuple>

#include "relay/packer.hpp"
#include "rowcast/error.hpp"

namespace rowcast {

/// What a relay's reader delivers to: it packs the changes, has them sent, and keeps those that got through in a
/// failed attempt from being sent again.
class Outlet final : public detail::Receiver {
public:
    struct Parts {
        RelaySource source;
        Packer& packer;
        std::size_t capacity;
        /// As `Sink::send`.
        std::function<void(std::span<SinkRecord>)> send;
        std::function<void(const Error&)> report;
    };

    explicit Outlet(Parts parts) : parts_(std::move(parts)) {}

    bool stage(const detail::RawChange& change) override;
    void flush() override;
    void clear() override;
    [[nodiscard]] std::size_t capacity() const override { return parts_.capacity; }
    [[nodiscard]] bool takes_all_entries() const override { return true; }
    [[nodiscard]] std::size_t taken() const override { return taken_; }
    [[nodiscard]] std::string_view noun() const override { return "sink"; }

private:
    /// A position, an index, a stamp and a mark.
    using Identity = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::uint32_t>;

    struct Staged {
        Identity identity;
        /// It has a record, as it had not been delivered before.
        bool packed;
    };

    void note_deliveries(bool all);

    Parts parts_;
    Parcel parcel_;
    std::vector<Staged> staged_;
    /// Why the change after `staged_` could not be packed. Those after it are not looked at.
    std::exception_ptr packing_failure_;
    std::optional<Error> gap_;
    std::size_t taken_ = 0;
    /// Delivered, but behind one that was not. No more than one batch.
    std::set<Identity> ahead_;
};

}  // namespace rowcast
