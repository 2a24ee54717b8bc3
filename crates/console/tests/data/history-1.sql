-- A history of format 1. Every later release must open it, so it never changes.
PRAGMA user_version = 1;
CREATE TABLE revisions (
    id INTEGER PRIMARY KEY, app TEXT NOT NULL, binding TEXT NOT NULL, revision TEXT, seen_at INTEGER NOT NULL, author TEXT,
    is_valid INTEGER NOT NULL, added INTEGER NOT NULL, changed INTEGER NOT NULL, removed INTEGER NOT NULL,
    names TEXT NOT NULL, body BLOB
);
CREATE INDEX by_app ON revisions (app, id);
CREATE INDEX by_binding ON revisions (app, binding, id);
INSERT INTO revisions VALUES (1, 'shop', 'rules', '41', 1700000000, 'grace', 1, 1, 0, 0, 'a', X'789c8bae562a4a2dce2f2d4a4e55b252504a54d251504ace2fcd2b01f24c6b6301a1e709a4');
INSERT INTO revisions VALUES (2, 'shop', 'rules', NULL, 1700000060, NULL, 0, 0, 0, 0, '', NULL);
