# Embeds host.py in the program, as the string `python_host`.
set(host_source ${CMAKE_CURRENT_LIST_DIR}/host.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${host_source})
file(READ ${host_source} host_bytes HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1',\n" host_bytes "${host_bytes}")
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/python_host.c CONTENT "const char python_host[] = {\n${host_bytes}0};\n")
target_sources(core PRIVATE ${PROJECT_BINARY_DIR}/python_host.c)
