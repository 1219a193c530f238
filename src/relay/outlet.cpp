#include "relay/outlet.hpp"

#include "base/errors.hpp"

namespace rowcast {

bool Outlet::stage(const detail::RawChange& change) {
    if (packing_failure_) {
        return true;
    }
    const Identity identity{change.position, change.index, change.stamp, change.mark};
    const bool is_new = !ahead_.contains(identity);
    try {
        if (is_new) {
            parts_.packer.pack(change, parts_.source, parcel_);
        }
        staged_.push_back({identity, is_new});
    } catch (const Error& error) {
        const bool is_about_the_entry = error.kind() == ErrorKind::value || error.kind() == ErrorKind::input;
        packing_failure_ =
            is_about_the_entry ? std::make_exception_ptr(Refused{error.what()}) : std::current_exception();
    } catch (...) {
        packing_failure_ = std::current_exception();
    }
    if (change.op == Op::gap) {
        gap_.emplace(ErrorKind::gap,
                     fmt::format("Changes may have been missed, and the sink was sent a gap: {}.", change.body));
    }
    return true;
}

void Outlet::note_deliveries(bool all) {
    auto record = parcel_.records.begin();
    taken_ = 0;
    for (std::size_t index = 0; index < staged_.size(); ++index) {
        const bool delivered = all || !staged_[index].packed || (record++)->delivered;
        if (delivered && taken_ == index) {
            ++taken_;
        } else if (delivered) {
            ahead_.insert(staged_[index].identity);
        }
    }
    if (taken_ > 0) {
        ahead_.erase(ahead_.begin(), ahead_.upper_bound(staged_[taken_ - 1].identity));
    }
}

void Outlet::flush() {
    try {
        if (!parcel_.records.empty()) {
            parts_.send(parcel_.seal());
        }
        note_deliveries(true);
    } catch (...) {
        note_deliveries(false);
        if (taken_ < staged_.size()) {
            throw;
        }
    }
    if (packing_failure_) {
        std::rethrow_exception(packing_failure_);
    }
    if (gap_) {
        parts_.report(*gap_);
    }
}

void Outlet::clear() {
    parcel_.clear();
    staged_.clear();
    packing_failure_ = nullptr;
    gap_.reset();
    taken_ = 0;
}

}  // namespace rowcast
