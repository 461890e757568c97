// Who may ask the server. Private to this folder.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { TOKEN_DIGITS = 32 };

// Writes "/", the digits of a new token, "/" and a NUL.
MUST_USE struct error *guard_make_prefix(char prefix[TOKEN_DIGITS + 3]);
// In a time that does not tell how much of the prefix was right.
bool guard_has_prefix(const char *path, const char *prefix);
// Whether a Host header is an address, "localhost" or one of the names, which end in null. Any other name could be
// one that another site has pointed at this machine, to have the user's browser ask for it.
bool guard_allows_host(const char *header, const char *const *names);
