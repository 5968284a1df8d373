"""The baseline for uploads: a Flask route that commits one row, under the same server and the same durability."""

import sqlite3
import sys
import threading

import waitress
from flask import Flask, request

app, lock = Flask(__name__), threading.Lock()
database = sqlite3.connect(sys.argv[1], check_same_thread=False)
database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (id, x)")


@app.post("/rows")
def add():
    with lock, database:
        database.executemany("INSERT INTO t VALUES (:id, :x)", request.get_json())
    return {"stored": True}


waitress.serve(app, host="127.0.0.1", port=int(sys.argv[2]), threads=8)
