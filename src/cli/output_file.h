// Opening what --output names. An output never replaces a trace, or any part of an input.
#pragma once

#include "base/outfile.h"
#include "cli/read_session.h"

// Whether a file of `format` may be written there: an exporter's name, "saved" or "html".
MUST_USE struct error *output_file_check(const struct call *call, const char *path, const char *format);
// That, for a command that has inputs, and then outfile_open.
MUST_USE struct error *output_file_open(struct outfile *file, const struct read_session *session, const char *path,
                                        const char *format);
