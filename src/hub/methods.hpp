#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/text.hpp"
#include "rowcast/detail/method.hpp"

namespace rowcast::hub {

/// A hub's methods and hooks. Thread-safe.
class Methods {
public:
    using ConnectHook = std::function<void(Call&)>;
    using DisconnectHook = std::function<void(Call&, const std::string&)>;

    /// The one with no name takes the calls of all that are unknown. Returns false if the name is taken.
    bool add(std::string_view name, detail::Method method) {
        const std::lock_guard lock{mutex_};
        return methods_.try_emplace(lower(name), std::make_shared<const detail::Method>(std::move(method))).second;
    }

    [[nodiscard]] std::shared_ptr<const detail::Method> find(std::string_view name) const {
        const std::lock_guard lock{mutex_};
        auto found = methods_.find(lower(name));
        found = found == methods_.end() ? methods_.find("") : found;
        return found == methods_.end() ? nullptr : found->second;
    }

    void set_connect_hook(ConnectHook hook) { set(on_connect_, std::move(hook)); }
    void set_disconnect_hook(DisconnectHook hook) { set(on_disconnect_, std::move(hook)); }
    [[nodiscard]] bool has_connect_hook() const { return get(on_connect_) != nullptr; }
    [[nodiscard]] bool has_disconnect_hook() const { return get(on_disconnect_) != nullptr; }
    void connect(Call& call) const { (*get(on_connect_))(call); }
    void disconnect(Call& call, const std::string& fault) const { (*get(on_disconnect_))(call, fault); }

private:
    template <class Hook>
    void set(std::shared_ptr<Hook>& place, Hook hook) {
        const std::lock_guard lock{mutex_};
        place = std::make_shared<Hook>(std::move(hook));
    }

    template <class Hook>
    std::shared_ptr<Hook> get(const std::shared_ptr<Hook>& place) const {
        const std::lock_guard lock{mutex_};
        return place;
    }

    mutable std::mutex mutex_;
    std::map<std::string, std::shared_ptr<const detail::Method>> methods_;
    std::shared_ptr<ConnectHook> on_connect_;
    std::shared_ptr<DisconnectHook> on_disconnect_;
};

}  // namespace rowcast::hub
