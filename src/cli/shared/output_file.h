// What the commands that write a file share. An output never replaces a trace or any part of an input, and one that is
// made for sharing says what private text was removed from it.
#pragma once

#include "base/outfile.h"
#include "cli/shared/command.h"
#include "cli/shared/read_session.h"
#include "pipeline/redact/redactor.h"

// Whether a file of `format` may be written there: an exporter's name, "saved" or "html".
MUST_USE struct error *output_file_check(const struct call *call, const char *path, const char *format);
// That, for a command that has inputs, and then outfile_open.
MUST_USE struct error *output_file_open(struct outfile *file, const struct read_session *session, const char *path,
                                        const char *format);

extern const struct option keep_private_option, no_args_option;

// Says how many things were removed, if any were.
void note_removals(struct console *console, const struct removals *removals);
