#include "base/log.hpp"
#include "feed/runtime.hpp"
#include "rowcast/admin.hpp"

namespace rowcast {

void uninstall(const Database& db) {
    Runtime& runtime = db.runtime();
    const auto feeds = runtime.pool().with(read_catalog);
    runtime.installer(60s).uninstall();
    for (const auto& [name, record] : feeds) {
        for (const ReaderRecord& reader : record.readers) {
            if (is_active(runtime.engine(), record.feed, reader)) {
                log(runtime.logger(), LogLevel::warning,
                    "Process {} held a lease on feed {}. If it still runs, it will install its objects again.",
                    reader.host, name);
            }
        }
    }
}

}  // namespace rowcast
