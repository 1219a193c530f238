#pragma once

#include <vector>

#include "rowcast/error.hpp"
#include "rowcast/pending.hpp"

namespace rowcast {

template <class T = void>
Pending<T> failed(const Error& error) {
    const Promise<T> promise;
    promise.reject(error);
    return promise.pending();
}

/// One that is ready.
const Pending<>& done();

/// Ready when all are, and failed if any has.
Pending<> all_of(std::vector<Pending<>> parts);

}  // namespace rowcast
