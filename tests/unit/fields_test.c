// How the JSON reader gives out its slots for arguments.
#include "read/trace_event/fields.h"
#include "unit.h"

static void must_succeed(struct error *err)
{
    if (err)
        fail_msg("%s", err->message);
}

// A need only ever adds arguments, so if all needs fit together, any of them do.
TEST(all_needs_fit_together)
{
    struct fields fields;
    must_succeed(fields_init(&fields, ~0U));
}

TEST(an_argument_takes_a_slot_only_when_it_is_wanted)
{
    static const struct attr_field field = {"x", NULL, ATTR_GRID, ATTR_TEXT, 0, NEED_STACKS, ROLES(ROLE_FRAME)};
    struct fields fields;
    must_succeed(fields_init(&fields, NEED_SHAPES));
    unsigned slot = fields.next_slot;
    for (int i = 0; i < 1000; i++)
        must_succeed(fields_add(&fields, &field));
    assert_int_equal(fields.next_slot, slot);

    must_succeed(fields_init(&fields, NEED_STACKS));
    slot = fields.next_slot;
    must_succeed(fields_add(&fields, &field));
    assert_int_equal(fields.next_slot, slot + 1);
    assert_true(fields.wanted[ROLE_FRAME] & json_slot_bit(slot));
    assert_false(fields.wanted[ROLE_KERNEL] & json_slot_bit(slot));
}

TEST(the_last_slot_is_read_and_one_more_is_refused_by_name)
{
    struct attr_field field = {"filler", "old filler", ATTR_BYTES, ATTR_INTEGER, ROLES(ROLE_KERNEL), 0, 0};
    struct fields fields;
    must_succeed(fields_init(&fields, 0));
    while (fields.next_slot < JSON_SLOTS - 1)
        must_succeed(fields_add(&fields, &field));
    field.name = "last";
    must_succeed(fields_add(&fields, &field));

    static const char text[256] = "{\"ph\": \"X\", \"args\": {\"last\": 7}}";
    struct json_cursor cursor = {text, text + strlen(text), &json_scanner_scalar};
    struct json_record record;
    assert_int_equal(json_read_record(&fields.schema, &cursor, &(struct json_read_mode){0}, &record), JSON_OK);
    assert_true(json_has(&record, JSON_SLOTS - 1) && bytes_is(json_bytes(&record.values[JSON_SLOTS - 1]), "7"));

    field.name = "one too many";
    struct error *err = fields_add(&fields, &field);
    assert_true(err && strstr(err->message, "\"one too many\""));
    error_destroy(err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_needs_fit_together),
        cmocka_unit_test(an_argument_takes_a_slot_only_when_it_is_wanted),
        cmocka_unit_test(the_last_slot_is_read_and_one_more_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
