#pragma once

#include <random>
#include <string>

#include "rowcast/database.hpp"

/// The demo's own application: two tables, which it changes with plain SQL as any other program would.
namespace rowcast::cli::demo {

/// Creates and fills demo_stocks and demo_seats, unless they exist.
void create_tables(const Database& db);
void move_a_price(const Database& db, std::mt19937& random);
/// Both return whether the seat was the passenger's to take or give back.
bool book(const Database& db, const std::string& seat, const std::string& passenger);
bool release(const Database& db, const std::string& seat, const std::string& passenger);

}  // namespace rowcast::cli::demo
