"""What the server keeps: tables, migrations, and the queries on them. The same code runs on SQLite and PostgreSQL."""
