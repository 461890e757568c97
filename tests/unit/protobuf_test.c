#include "io/protobuf.h"
#include "unit.h"

#include <stdlib.h>

// 1: 150, 2: "hi", 3: -1, 4: 1.5, 5: fixed32 7, 1000: 0
#define MESSAGE \
    BYTES("\x08\x96\x01\x12\x02hi\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01" \
          "\x21\0\0\0\0\0\0\xf8\x3f\x2d\x07\0\0\0\xc0\x3e\0")

static struct pb_field next(struct pb_reader *reader, uint32_t tag)
{
    struct pb_field field = {0};
    assert_true(pb_next(reader, &field));
    assert_int_equal(field.tag, tag);
    return field;
}

// Reads an exact copy, so that the sanitizer sees any byte too many.
static enum pb_fault fault_of(struct bytes message, size_t *offset)
{
    char *copy = malloc(message.size ? message.size : 1);
    memcpy(copy, message.data, message.size);
    struct pb_reader reader = pb_reader_of((struct bytes){copy, message.size});
    struct pb_field field;
    while (pb_next(&reader, &field))
        continue;
    assert_false(pb_next(&reader, &field));
    *offset = (size_t)(reader.at - copy);
    free(copy);
    return reader.fault;
}

TEST(every_type_is_read)
{
    struct pb_reader reader = pb_reader_of(MESSAGE);
    assert_int_equal(next(&reader, PB_TAG(1, PB_VARINT)).value, 150);
    assert_true(bytes_is(next(&reader, PB_TAG(2, PB_BYTES)).bytes, "hi"));
    assert_true((int64_t)next(&reader, PB_TAG(3, PB_VARINT)).value == -1);
    struct pb_field field = next(&reader, PB_TAG(4, PB_FIXED64));
    assert_true(pb_double(&field) == 1.5);
    assert_int_equal(next(&reader, PB_TAG(5, PB_FIXED32)).value, 7);
    assert_int_equal(next(&reader, PB_TAG(1000, PB_VARINT)).value, 0);
    assert_false(pb_next(&reader, &field));
    assert_int_equal(reader.fault, PB_OK);
    assert_true(pb_zigzag(3) == -2 && pb_zigzag(4) == 2 && pb_zigzag(UINT64_MAX) == INT64_MIN);
}

TEST(a_prefix_ends_at_its_last_whole_field)
{
    static const size_t ends[] = {0, 3, 7, 18, 27, 32, 35, SIZE_MAX};
    for (size_t size = 0, whole = 0, offset; size <= MESSAGE.size; size++) {
        whole += size == ends[whole + 1];
        assert_int_equal(fault_of((struct bytes){MESSAGE.data, size}, &offset), size == ends[whole] ? PB_OK : PB_CUT);
        assert_int_equal(offset, ends[whole]);
    }
}

TEST(damage_is_named)
{
    size_t offset;
    assert_int_equal(fault_of(BYTES("\x08\x01\x00\x01"), &offset), PB_BAD_TAG);
    assert_int_equal(offset, 2);
    assert_int_equal(fault_of(BYTES("\x0b\x0c"), &offset), PB_BAD_TAG);
    assert_int_equal(fault_of(BYTES("\x88\x80\x80\x80\x10\x01"), &offset), PB_BAD_TAG);
    assert_int_equal(fault_of(BYTES("\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"), &offset), PB_BAD_VARINT);
    assert_int_equal(fault_of(BYTES("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01z"), &offset), PB_CUT);
}

TEST(repeated_numbers_may_be_packed_or_not)
{
    struct pb_reader reader = pb_reader_of(BYTES("\x08\x05\x0a\x03\x01\x96\x01\x0a\x00\x08\x00"));
    uint64_t values[5], count = 0;
    for (struct pb_field field; pb_next(&reader, &field);)
        for (struct pb_repeated repeated = pb_repeated_of(&field); pb_next_repeated(&repeated, &values[count]);)
            count++;
    assert_int_equal(count, 4);
    assert_memory_equal(values, ((uint64_t[]){5, 1, 150, 0}), 4 * sizeof(uint64_t));
}

TEST(a_head_needs_no_contents)
{
    struct pb_reader reader = pb_reader_of(BYTES("\x0a\x80\x01z"));
    struct pb_field field = {0};
    assert_true(pb_next_head(&reader, &field));
    assert_int_equal(field.value, 128);
    assert_int_equal(*reader.at, 'z');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_read),       cmocka_unit_test(a_prefix_ends_at_its_last_whole_field),
        cmocka_unit_test(damage_is_named),          cmocka_unit_test(repeated_numbers_may_be_packed_or_not),
        cmocka_unit_test(a_head_needs_no_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
