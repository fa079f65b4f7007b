// About 50 million short calls and 200,000 longjmps: Lua sorts strings, raises errors and yields.
// cc -O2 lua.c -l:liblua5.4.a -lm        (liblua5.4-dev)
// An argument scales the run: 0.1 shrinks the job, and 10 repeats it in the same memory.
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <stdlib.h>

static const char script[] =
    "local size = ...\n"
    "local t, n = {}, 0\n"
    "for i = 1, 2 * size do t[i] = tostring(i * 7919 % 100003) end\n"
    "table.sort(t)\n"
    "for i = 1, size do if not pcall(error, 'x') then n = n + 1 end end\n"
    "local count = coroutine.wrap(function() for i = 1, size do coroutine.yield(i) end end)\n"
    "for i = 1, size do n = n + count() end\n"
    "print(#table.concat(t), n)\n";

enum { FULL_SIZE = 100000 };

int main(int argc, char** argv) {
  for (long left = FULL_SIZE * (argc > 1 ? atof(argv[1]) : 1); left > 0; left -= FULL_SIZE) {
    lua_State* lua = luaL_newstate();
    luaL_openlibs(lua);
    if (luaL_loadstring(lua, script)) return 1;
    lua_pushinteger(lua, left < FULL_SIZE ? left : FULL_SIZE);
    if (lua_pcall(lua, 1, 0, 0)) return 1;
    if (left > FULL_SIZE) lua_close(lua);
  }
}
