-- The triggers on the application's tables, and what is asked about those tables.

-- name: trigger_names
{{prefix}} || '_' || c.stem || '_insert', {{prefix}} || '_' || c.stem || '_update', {{prefix}} || '_' || c.stem || '_delete',
        {{prefix}} || '_' || c.stem || '_preinsert', {{prefix}} || '_' || c.stem || '_preupdate'

-- name: capturing
(SELECT NOT skipped FROM {{rowcast.feeds}} WHERE name = {{feed}})

-- The first write after the lease has run out silences the triggers, and leaves the mark that makes a gap later.
-- name: check_lease
UPDATE {{rowcast.feeds}} SET skipped = 1 WHERE name = {{feed}} AND {{lease_is_over}}

-- name: lease_is_over
lease < {{now}} AND ceiling <= {{head}}

-- The usual write gives a BEFORE trigger nothing to do, and finding that out costs far less than its statements.
-- name: needs_preparing
SELECT NOT skipped AND ({{lease_is_over}} OR EXISTS (SELECT 1 FROM {{capture.displaced}}))
    FROM {{rowcast.feeds}} WHERE name = {{feed}}

-- REPLACE removes rows without firing a delete trigger. So the rows that a write conflicts with are noted before it,
-- and those that are gone after it become deletes. A note whose row is gone outlives the writes that this sets off.
-- name: report_displaced
INSERT INTO {{feed.events}} (op, layout, {{slots}}) SELECT 'd', {{layout_id}}, {{slots}} FROM {{capture.displaced}}
    WHERE kind = {{kind}}
      AND ({{note_is_new}} OR NOT {{noted_row_exists}});
    DELETE FROM {{capture.displaced}} WHERE {{note_is_moved}} OR ({{identity_slots}}) IN (
        SELECT {{identity_slots}} FROM {{capture.displaced}} WHERE kind = {{kind}} AND NOT {{noted_row_exists}})

-- name: noted_row_exists
EXISTS (SELECT 1 FROM {{source}} WHERE {{row_is_noted}})

-- name: drop_triggers
DROP TRIGGER IF EXISTS {{capture.preinsert}};
DROP TRIGGER IF EXISTS {{capture.preupdate}};
DROP TRIGGER IF EXISTS {{capture.insert}};
DROP TRIGGER IF EXISTS {{capture.update}};
DROP TRIGGER IF EXISTS {{capture.delete}};
DROP TABLE IF EXISTS {{capture.displaced}};

-- name: create_capture
INSERT INTO {{feed.events}} (op, v0, v3) SELECT 'g', table_name, {{repair_reason}}
FROM {{rowcast.captures}} c WHERE feed = {{feed}} AND table_name = {{table_name}} AND 5 <> (
    SELECT count(*) FROM sqlite_master WHERE tbl_name = c.table_name COLLATE NOCASE AND name IN (
        {{trigger_names}}));
REPLACE INTO {{rowcast.captures}} VALUES ({{feed}}, {{table_name}}, {{pinned}}, {{shape}}, {{capture:text}});
REPLACE INTO {{rowcast.layouts}} VALUES ({{layout_id}}, {{feed}}, {{table_name}}, {{shape}});
{{drop_triggers}}
CREATE TABLE {{capture.displaced}} (kind, {{identity_slots}}, {{slots}});
CREATE TRIGGER {{capture.preinsert}} BEFORE INSERT ON {{relation}}
WHEN ({{needs_preparing}})
  OR EXISTS (SELECT 1 FROM {{source}} WHERE {{conflicts}}) AND {{capturing}} BEGIN
    {{check_lease}};
    DELETE FROM {{capture.displaced}} WHERE kind = 'i' AND {{noted_row_exists}};
    INSERT INTO {{capture.displaced}} SELECT 'i', {{identity}}, {{columns}} FROM {{source}} WHERE ({{conflicts}}) AND {{capturing}};
END;
CREATE TRIGGER {{capture.preupdate}} BEFORE UPDATE ON {{relation}}
WHEN ({{needs_preparing}})
  OR EXISTS (SELECT 1 FROM {{source}} WHERE ({{conflicts}}) AND NOT ({{row_is_old}})) AND {{capturing}} BEGIN
    {{check_lease}};
    DELETE FROM {{capture.displaced}} WHERE kind = 'u' AND {{noted_row_exists}};
    INSERT INTO {{capture.displaced}} SELECT 'u', {{identity}}, {{columns}} FROM {{source}}
    WHERE ({{conflicts}}) AND NOT ({{row_is_old}}) AND {{capturing}};
END;
CREATE TRIGGER {{capture.insert}} AFTER INSERT ON {{relation}} WHEN {{capturing}} BEGIN
    {{displaced_by_insert}};
    INSERT INTO {{feed.events}} (op, layout, {{slots}}) VALUES ('i', {{layout_id}}, {{new_values}});
END;
CREATE TRIGGER {{capture.update}} AFTER UPDATE ON {{relation}} WHEN {{capturing}} BEGIN
    {{displaced_by_update}};
    INSERT INTO {{feed.events}} (op, layout, {{slots}}) SELECT 'd', {{layout_id}}, {{old_values}}
    WHERE {{key_changed}};
    INSERT INTO {{feed.events}} (op, layout, {{slots}}, {{old_slots}})
    VALUES (CASE WHEN {{key_changed}} THEN 'i' ELSE 'u' END, {{layout_id}}, {{new_values}}, {{old_values}});
END;
CREATE TRIGGER {{capture.delete}} AFTER DELETE ON {{relation}} WHEN {{capturing}} BEGIN
    {{check_lease}};
    DELETE FROM {{capture.displaced}} WHERE {{note_is_old}};
    INSERT INTO {{feed.events}} (op, layout, {{slots}}) SELECT 'd', {{layout_id}}, {{old_values}} WHERE {{capturing}};
END;

-- name: release_capture
{{drop_triggers}}
{{forget_capture}}

-- name: inspect
SELECT c.feed, c.table_name, total(s.name IN (
        {{trigger_names}})) = 5,
       c.pinned || c.shape || coalesce(group_concat(s.definition), '')
FROM {{rowcast.captures}} c LEFT JOIN (
    SELECT lower(tbl_name) AS owner, name, CASE type WHEN 'trigger' THEN name ELSE sql END AS definition
    FROM sqlite_master LIMIT -1) s ON s.owner = lower(c.table_name)
WHERE c.feed = coalesce($1, c.feed) GROUP BY c.feed, c.table_name
UNION ALL
SELECT f.name, NULL, NOT f.skipped, {{retries_waiting}} || ' ' || quote(f.poll_interval)
FROM {{rowcast.feeds}} f WHERE f.name = coalesce($1, f.name)

-- name: find_table
SELECT name, type, wr FROM pragma_table_list($1) WHERE schema = 'main'

-- name: columns
SELECT name, type, pk FROM pragma_table_xinfo($1) ORDER BY cid

-- name: unique_indexes
SELECT i.name, (SELECT sql FROM sqlite_master WHERE type = 'index' AND name = i.name)
FROM pragma_index_list($1) i WHERE i."unique" ORDER BY i.name

-- name: index_terms
SELECT i.name, coll, (SELECT dflt_value FROM pragma_table_xinfo($2) c
                      WHERE c.cid = i.cid AND "notnull" AND dflt_value GLOB '[-''0-9]*')
FROM pragma_index_xinfo($1) i WHERE key ORDER BY seqno

-- name: other_triggers
SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = $1 COLLATE NOCASE
  AND substr(name, 1, length({{prefix}}) + 1) <> {{prefix}} || '_' ORDER BY name

-- name: table_names
SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'
  AND substr(name, 1, length({{prefix}}) + 1) <> {{prefix}} || '_' ORDER BY name

-- name: scan
SELECT {{columns}} FROM {{table}} {{where}} ORDER BY {{key}}
