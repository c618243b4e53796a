"""Puts a dump from `schemas/` where the server will open it, on SQLite or on PostgreSQL."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command, config
from dbos import DBOS
from sqlalchemy import Integer, MetaData, create_engine, func, select

from core.home import home
from core.store.database import MIGRATIONS

SCHEMAS = Path(__file__).with_name("schemas")
GITHUB = "github.invalid"
"""This stands in a dump for the address of the fake GitHub, whose port differs each time."""


def host_of(world):
    return world.github.url.removeprefix("http://")


def restore(dump, version):
    path = home() / "threadsmith.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(dump)
    url = os.environ.get("THREADSMITH_DATABASE_URL")
    if url:
        _copy_to_postgresql(path, url, version)


def _copy_to_postgresql(path, url, version):
    old = create_engine(f"sqlite:///{path}")
    new = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with old.connect() as source:
        stored = MetaData()
        stored.reflect(source, only=lambda name, _: name not in ("alembic_version", "dbos_migrations"))
        if "workflow_status" in stored.tables:
            DBOS.migrate(url)
        with new.begin() as target:
            settings = config.Config(attributes={"connection": target})
            settings.set_main_option("script_location", str(MIGRATIONS))
            command.upgrade(settings, version)
            tables = MetaData()
            tables.reflect(target)
            tables.reflect(target, schema="dbos")
            for table in tables.sorted_tables:
                if table.name in stored.tables:
                    _insert(target, table, source.execute(select(stored.tables[table.name])).mappings().all())
    old.dispose()
    new.dispose()


def _insert(target, table, rows):
    if not rows:
        return
    target.execute(table.insert(), [dict(row) for row in rows])
    if "id" in table.c and isinstance(table.c.id.type, Integer):
        target.execute(select(func.setval(f"{table.name}_id_seq", func.max(table.c.id))))
