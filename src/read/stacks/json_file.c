// Wraps a JSON stream with a sticky status, so that a reader checks for a fault once, at the end.
#include "read/stacks/json_file.h"

#include "read/stacks/common.h"

#include <math.h>

struct error *json_file_open(struct json_file *file, const struct input_file *input, const struct read_options *options,
                             struct worker *worker, bool progress)
{
    *file = (struct json_file){.worker = worker, .text.heap = &worker->heap};
    json_stream_init(&file->stream, &file->source, &worker->heap, options->scanner);
    struct error *err = source_open(&file->source, input->file, SOURCE_TEXT);
    file->source.progress_bytes = progress ? options->progress_bytes : NULL;
    return err;
}

void json_file_deinit(struct json_file *file)
{
    if (!file->worker)
        return;
    json_stream_deinit(&file->stream);
    buffer_deinit(&file->text);
    source_deinit(&file->source);
}

void json_file_fail(struct json_file *file, const char *problem)
{
    if (file->status == JSON_OK) {
        file->status = JSON_BAD;
        file->problem = problem;
    }
}

bool json_file_value(struct json_file *file, struct json_token *value)
{
    return file->status == JSON_OK && (file->status = json_stream_value(&file->stream, value)) == JSON_OK;
}

void json_file_skip(struct json_file *file)
{
    if (file->status == JSON_OK)
        file->status = json_stream_skip(&file->stream);
}

bool json_file_enter(struct json_file *file, char bracket)
{
    struct json_token value;
    if (file->status == JSON_OK && json_stream_take(&file->stream, bracket))
        return true;
    if (json_file_value(file, &value) && !(value.type == JSON_WORD && bytes_is(json_bytes(&value), "null")))
        json_file_fail(file, bracket == '[' ? "expected an array" : "expected an object");
    return false;
}

bool json_file_integer(struct json_file *file, int64_t *value)
{
    struct json_token token;
    if (json_file_value(file, &token) && !json_to_integer(&token, value))
        json_file_fail(file, "expected a whole number");
    return file->status == JSON_OK;
}

int64_t json_file_integer_or(struct json_file *file, int64_t otherwise)
{
    struct json_token token;
    int64_t value;
    return json_file_value(file, &token) && json_to_integer(&token, &value) ? value : otherwise;
}

uint32_t json_file_text(struct json_file *file)
{
    struct json_token token;
    if (!json_file_value(file, &token) || !json_is_string(&token))
        return 0;
    file->text.count = 0;
    json_decode(&token, &file->text);
    return strpool_intern(&file->worker->strings, buffer_bytes(&file->text));
}

void json_file_frame_member(struct json_file *file, const struct json_token *key, struct stack_frame *frame)
{
    if (json_string_is(key, BYTES("name")))
        frame->function = json_file_text(file);
    else if (json_string_is(key, BYTES("file")))
        frame->file = json_file_text(file);
    else if (json_string_is(key, BYTES("line")))
        frame->line = line_number(json_file_integer_or(file, 0));
    else
        json_file_skip(file);
}

void json_file_integers(struct json_file *file, struct integers *integers)
{
    JSON_EACH_ELEMENT (file) {
        struct json_token token;
        int64_t value;
        double real;
        if (!json_file_value(file, &token))
            break;
        if (!json_to_integer(&token, &value)) {
            if (!json_to_real(&token, &real) || !(fabs(real) < 0x1p62)) {
                json_file_fail(file, "expected a number");
                break;
            }
            value = (int64_t)floor(real + 0.5);
        }
        if (!vec_push(&file->worker->heap, integers, value))
            json_file_fail(file, "there is not enough memory for its samples");
    }
}

static struct fault fault_of(struct json_file *file)
{
    if (file->status == JSON_BAD)
        return (struct fault){FAULT_DAMAGED, file->problem ? file->problem : file->stream.cursor.problem};
    // This also reaches the checksum that follows the text of a compressed file.
    if (file->status == JSON_OK && json_stream_peek(&file->stream))
        return (struct fault){FAULT_DAMAGED, "more text follows the profile, as when files are concatenated"};
    if (file->status == JSON_OK || file->source.fault.kind)
        return file->source.fault;
    return (struct fault){FAULT_CUT, "the file ends before its JSON does"};
}

struct error *json_file_error(struct json_file *file)
{
    struct fault fault = fault_of(file);
    return fault.kind ? error_new("byte %llu: %s", (unsigned long long)json_stream_offset(&file->stream), fault.reason)
                      : NULL;
}

struct error *json_file_keep_part(struct json_file *file)
{
    if (file->problem)
        return json_file_error(file);
    struct fault fault = fault_of(file);
    worker_notice_fault(file->worker, fault, json_stream_offset(&file->stream));
    return NULL;
}
