-- A database as the first version left it, with work waiting. Never change it: later versions must upgrade it.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE branches (
	repository TEXT NOT NULL,
	name TEXT NOT NULL,
	tip TEXT NOT NULL,
	PRIMARY KEY (repository, name)
);
INSERT INTO "branches" VALUES('acme/repo1','main','1111111111111111111111111111111111111111');
CREATE TABLE commands (
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	comment BIGINT NOT NULL,
	in_review BOOLEAN NOT NULL,
	sender TEXT,
	body TEXT,
	is_done BOOLEAN NOT NULL,
	PRIMARY KEY (repository, number, comment, in_review)
);
INSERT INTO "commands" VALUES('acme/repo1',1,7,0,'alice','@pullwright help',0);
CREATE TABLE effects (
	id INTEGER NOT NULL,
	at DOUBLE NOT NULL,
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	rule TEXT NOT NULL,
	action TEXT NOT NULL,
	what TEXT NOT NULL,
	reason TEXT NOT NULL,
	outcome TEXT NOT NULL,
	error TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "effects" VALUES(1,1780000000.0,'acme/repo1',1,'docs','label','add label docs','files~=^docs/ (docs/a.md)','done',NULL);
CREATE TABLE matches (
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	rule TEXT NOT NULL,
	at DOUBLE NOT NULL,
	PRIMARY KEY (repository, number, rule)
);
INSERT INTO "matches" VALUES('acme/repo1',1,'docs',1780000000.0);
CREATE TABLE nodes (
	id TEXT NOT NULL,
	beats BIGINT NOT NULL,
	PRIMARY KEY (id)
);
CREATE TABLE pulls (
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	head_sha TEXT,
	told_sha TEXT,
	base TEXT,
	is_open BOOLEAN,
	title TEXT,
	author TEXT,
	url TEXT,
	looked_at DOUBLE,
	digest TEXT,
	mark TEXT,
	timer DOUBLE,
	waits INTEGER,
	watch JSON,
	base_moved_at DOUBLE,
	written JSON,
	PRIMARY KEY (repository, number)
);
INSERT INTO "pulls" VALUES('acme/repo1',1,'2222222222222222222222222222222222222222',NULL,'main',1,'A change','alice',NULL,1780000000.0,'0123456789ab',NULL,NULL,0,'[[], [[true], [false]], false]',NULL,'[["abcdefabcdef", 1780000300]]');
CREATE TABLE repositories (
	name TEXT NOT NULL,
	source TEXT NOT NULL,
	installation BIGINT,
	is_active BOOLEAN NOT NULL,
	first_seen DOUBLE NOT NULL,
	swept_at DOUBLE NOT NULL,
	login TEXT,
	default_branch TEXT,
	rules TEXT,
	problem TEXT,
	digest TEXT,
	extends TEXT,
	interest JSON,
	PRIMARY KEY (name)
);
INSERT INTO "repositories" VALUES('acme/repo1','delivery',NULL,1,1780000000.0,1780000000.0,'pullwright[bot]','main','valid',NULL,'0123456789ab',NULL,'{"changes": ["PUSH", "STATE"], "labels": [], "named_labels": [], "checks": [], "any_check": false, "access": false}');
CREATE TABLE shadow (
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	deed TEXT NOT NULL,
	rule TEXT,
	what TEXT NOT NULL,
	side TEXT NOT NULL,
	at DOUBLE NOT NULL,
	PRIMARY KEY (repository, number, deed)
);
CREATE TABLE state (
	name TEXT NOT NULL,
	value JSON NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "state" VALUES('forge','["https://forge.example.com", null]');
INSERT INTO "state" VALUES('shadow','false');
CREATE TABLE verdicts (
	repository TEXT NOT NULL,
	number INTEGER NOT NULL,
	explained BLOB NOT NULL,
	PRIMARY KEY (repository, number)
);
INSERT INTO "verdicts" VALUES('acme/repo1',1,X'78012D8DC10AC3300C437FA5F83CBA9D07FB9290819BB8D4D449C1494E63FBF63A594F464FB2E43EA04D089E13C42314B84D80A1F2918B2107820B0978A3910B2E42D1706E224612D6B00D50B591013B7533FF92C299468B7B98B9B250F9BDDE7DE56E335768489C5334D47B7DDF524AA8FBF8ED724596A6FF2EFFF527DAD738B1');
CREATE TABLE wakes (
	repository TEXT NOT NULL,
	kind TEXT NOT NULL,
	subject TEXT NOT NULL,
	due_at DOUBLE,
	not_before DOUBLE NOT NULL,
	priority INTEGER NOT NULL,
	causes TEXT NOT NULL,
	taken TEXT NOT NULL,
	job TEXT,
	node TEXT,
	failures INTEGER NOT NULL,
	error TEXT,
	PRIMARY KEY (repository, kind, subject)
);
INSERT INTO "wakes" VALUES('acme/repo1','pull','1',1780000000.0,0.0,0,'*','',NULL,NULL,0,NULL);
CREATE INDEX effects_by_pull ON effects (repository, number, id);
CREATE INDEX effects_by_repository ON effects (repository, id);
CREATE INDEX effects_by_rule ON effects (repository, rule, id);
CREATE INDEX effects_by_time ON effects (at);
CREATE INDEX matches_by_rule ON matches (repository, rule, at);
CREATE INDEX pulls_by_head ON pulls (repository, head_sha);
CREATE INDEX pulls_by_state ON pulls (repository, is_open, base);
CREATE INDEX pulls_by_told_head ON pulls (repository, told_sha);
CREATE INDEX wakes_by_time ON wakes (job, due_at, not_before, repository, priority);
CREATE INDEX wakes_in_turn ON wakes (repository, priority, due_at);
COMMIT;
