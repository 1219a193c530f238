#include "base/pending.hpp"

#include <atomic>

namespace rowcast {

const Pending<>& done() {
    static const Pending<> ready = [] {
        const Promise<> promise;
        promise.resolve();
        return promise.pending();
    }();
    return ready;
}

Pending<> all_of(std::vector<Pending<>> parts) {
    if (parts.size() <= 1) {
        return parts.empty() ? done() : parts.front();
    }
    const Promise<> whole;
    const auto left = std::make_shared<std::atomic<std::size_t>>(parts.size());
    for (const Pending<>& part : parts) {
        part.outcome().on_ready([whole, left, part] {
            if (part.outcome().failure()) {
                whole.reject(part.outcome().failure());
            } else if (--*left == 0) {
                whole.resolve();
            }
        });
    }
    return whole.pending();
}

}  // namespace rowcast
