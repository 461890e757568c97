// Widths come from wcwidth, under a locale object of our own, so that the user's locale cannot change them.
#include "output/style.h"

#include "base/text.h"
#include "base/utf8.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct style style_for(int fd)
{
    bool terminal = isatty(fd);
    const char *term = environment("TERM"), *columns = environment("COLUMNS"), *locale = environment("LC_ALL");
    locale = locale ? locale : environment("LC_CTYPE");
    locale = locale ? locale : environment("LANG");
    struct style style = {.colour = terminal && !environment("NO_COLOR") && !(term && strcmp(term, "dumb") == 0),
                          .unicode = locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"))};
    struct winsize size;
    int64_t wanted;
    if (columns && text_to_integer(bytes_of(columns), &wanted) && wanted > 0)
        style.width = (size_t)wanted;
    else if (terminal)
        style.width = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    return style;
}

void style_ink(struct style style, enum ink ink, struct buffer *out)
{
    static const char *const codes[] = {"\033[0m", "\033[1m", "\033[2m", "\033[1;31m", "\033[1;33m"};
    if (style.colour)
        buffer_add_text(out, codes[ink]);
}

static bool within(uint32_t c, uint32_t first, uint32_t last) { return c >= first && c <= last; }

void text_add_printable(struct buffer *out, struct bytes text)
{
    for (uint32_t c; text.size;) {
        text = bytes_after(text, utf8_decode(text, &c));
        if (c == '\n' || c == '\t' || c == '\r')
            buffer_add_text(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
        else if (c < ' ' || within(c, 0x7f, 0x9f))
            buffer_format(out, "\\x%02x", c);
        else if (character_moves_text(c))
            buffer_format(out, "\\u%04x", c);
        else
            utf8_add(out, c);
    }
}

static locale_t utf8_locale;
static void create_utf8_locale(void) { utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); }

// A character that the C library does not know takes one column.
static size_t character_width(uint32_t c)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (c < 0x80)
        return 1;
    pthread_once(&once, create_utf8_locale);
    locale_t before = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)c);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(struct bytes text)
{
    size_t width = 0;
    for (uint32_t c; text.size; width += character_width(c))
        text = bytes_after(text, utf8_decode(text, &c));
    return width;
}

// The size of the longest start of the text that fits.
static size_t fitting_bytes(struct bytes text, size_t width)
{
    size_t size = 0;
    for (size_t used = 0; size < text.size;) {
        uint32_t c;
        size_t length = utf8_decode(bytes_after(text, size), &c);
        if ((used += character_width(c)) > width)
            break;
        size += length;
    }
    return size;
}

void text_add_cut(struct buffer *out, struct style style, struct bytes text, size_t width, bool keep_end)
{
    struct bytes ellipsis = bytes_of(style_pick(style, "…", "..."));
    size_t whole = text_width(text), room = width > text_width(ellipsis) ? width - text_width(ellipsis) : 0;
    if (whole <= width) {
        buffer_add(out, text);
    } else if (keep_end) {
        struct bytes end = bytes_after(text, fitting_bytes(text, whole - room));
        buffer_add(out, ellipsis);
        buffer_add(out, text_width(end) > room ? bytes_after(end, fitting_bytes(end, 2)) : end);
    } else {
        buffer_add(out, (struct bytes){text.data, fitting_bytes(text, room)});
        buffer_add(out, ellipsis);
    }
}

void text_add_wrapped(struct buffer *out, struct style style, struct bytes text, size_t indent)
{
    enum { NARROWEST = 30 };
    size_t room = !style.width ? SIZE_MAX : style.width > indent + NARROWEST ? style.width - indent : NARROWEST;
    for (size_t fitting; (fitting = fitting_bytes(text, room)) < text.size;) {
        const char *space = memrchr(text.data, ' ', fitting + 1);
        if (!space && !(space = memchr(text.data, ' ', text.size)))
            break;
        buffer_add(out, bytes_between(text.data, space));
        buffer_add_char(out, '\n');
        buffer_repeat(out, " ", indent);
        text = bytes_between(space + 1, text.data + text.size);
    }
    buffer_add(out, text);
    buffer_add_char(out, '\n');
}
