// Each pack goes into the document in base64, as a <script> element that the browser does not run.
#include "output/page/html.h"

#include "output/style.h"

// The build makes these from web/: a <style> and a <script>.
extern const unsigned char page_code[];
extern const size_t page_code_bytes;

void html_add_text(struct buffer *out, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer printable = {.heap = out->heap};
    text_add_printable(&printable, text);
    VEC_EACH (c, &printable) {
        if (strchr("<>&\"'", *c))
            buffer_format(out, "&#%d;", *c);
        else
            buffer_add_char(out, *c);
    }
}

static void add_base64(struct buffer *out, struct bytes data)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *in = (const unsigned char *)data.data;
    if (!vec_reserve(out->heap, out, (data.size + 2) / 3 * 4))
        return;
    char *to = out->items + out->count;
    for (size_t left = data.size; left; in += 3, to += 4) {
        uint32_t bits = (uint32_t)in[0] << 16 | (left > 1 ? (uint32_t)in[1] << 8 : 0) | (left > 2 ? in[2] : 0);
        to[0] = digits[bits >> 18];
        to[1] = digits[bits >> 12 & 63];
        to[2] = left > 1 ? digits[bits >> 6 & 63] : '=';
        to[3] = left > 2 ? digits[bits & 63] : '=';
        if (left <= 3) {
            to += 4;
            break;
        }
        left -= 3;
    }
    out->count = (size_t)(to - out->items);
}

size_t html_page_bytes(const char *title)
{
    enum { AROUND_THE_CODE = 1024, LONGEST_ESCAPE = 6 };
    return page_code_bytes + AROUND_THE_CODE + LONGEST_ESCAPE * strlen(title);
}

void html_write_page(struct buffer *out, struct sink *sink, const char *title, const struct bundle *bundle)
{
    // The policy holds the page to its word: whatever a trace holds, a file makes no request.
    buffer_format(out,
                  "<!doctype html>\n<html lang=\"en\" data-source=\"%s\">\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src "
                  "'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'%s\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta name=\"referrer\" content=\"no-referrer\">\n<meta name=\"generator\" content=\"tracelode\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n<title>",
                  bundle ? "file" : "server", bundle ? "" : "; connect-src 'self'");
    html_add_text(out, bytes_of(title));
    buffer_add_text(out,
                    "</title>\n<body>\n<div id=\"app\"></div>\n<noscript>This report needs JavaScript.</noscript>\n");
    buffer_add(out, (struct bytes){(const char *)page_code, page_code_bytes});
    // The script comes first, so that it can draw from the first packs while the browser reads the others.
    for (size_t i = 0; bundle && i < bundle->count && (!sink || sink_drain(sink)); i++) {
        buffer_format(out, "<script type=\"text/plain\" id=\"%s\">", bundle->items[i].name);
        add_base64(out, bundle->items[i].packed);
        buffer_add_text(out, "</script>\n");
    }
    buffer_add_text(out, "</body>\n</html>\n");
}

void html_add_with_index(struct buffer *out, struct bytes page, const char *address)
{
    const char *title = bytes_find(page, "<title>");
    struct bytes head = {page.data, title ? (size_t)(title - page.data) : page.size};
    buffer_add(out, head);
    buffer_format(out, "<link rel=\"index\" href=\"%s\">\n", address);
    buffer_add(out, bytes_after(page, head.size));
}
