// A yardstick: the fastest general JSON parser, doing no more than total "dur" by "name" in one plain trace.
#include <iostream>
#include <simdjson.h>
#include <unordered_map>

int main(int argc, char **argv)
{
    if (argc != 2) {
        std::cerr << "usage: simdjson-sum TRACE\n";
        return 2;
    }
    using namespace simdjson;
    const padded_string json = padded_string::load(argv[1]);
    ondemand::parser parser;
    auto document = parser.iterate(json);
    std::unordered_map<std::string_view, double> totals;
    for (auto event : document["traceEvents"]) {
        std::pair<std::string_view, double> span;
        for (auto member : event.get_object()) {
            const ondemand::raw_json_string key = member.key();
            if (key == "dur")
                span.second = member.value().get_double();
            else if (key == "name")
                span.first = member.value().raw_json_token();
        }
        totals[span.first] += span.second;
    }
    std::cout << totals.size() << " names\n";
}
