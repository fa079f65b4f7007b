// About 20 million short calls in real code: SQLite builds, indexes and joins a table in memory.
// cc -O2 sqlite.c -l:libsqlite3.a -lm        (libsqlite3-dev)
// An argument scales the run: 0.1 shrinks the job, and 10 repeats it in the same memory.
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static const char script_format[] =
    "create table t(a, b);"
    "with recursive c(x) as (select 1 union all select x + 1 from c where x < %ld)"
    "  insert into t select x * 7919 %% 100003, printf('%%x', x * 31) from c;"
    "create index i on t(b);"
    "select count(*) from t x join t y on x.b = y.b;"
    "select sum(a) from (select a from t order by a limit 1000);";

static int print_row(void* context, int columns, char** values, char** names) {
  (void)context, (void)columns, (void)names;
  return puts(values[0]) < 0;
}

enum { FULL_SIZE = 100000 };

int main(int argc, char** argv) {
  for (long left = FULL_SIZE * (argc > 1 ? atof(argv[1]) : 1); left > 0; left -= FULL_SIZE) {
    char script[sizeof script_format + 20];
    snprintf(script, sizeof script, script_format, left < FULL_SIZE ? left : FULL_SIZE);
    sqlite3* db;
    if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, script, print_row, NULL, NULL)) return 1;
    if (left > FULL_SIZE) sqlite3_close(db);
  }
}
