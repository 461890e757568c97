# Compiles the page into the library `core`. A source release brings it built, as dist/page.html, and needs no Node.js.
set(page ${CMAKE_CURRENT_LIST_DIR}/dist/page.html)
if(NOT EXISTS ${page})
    set(page ${CMAKE_BINARY_DIR}/page.html)
    file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/src/*)
    add_custom_command(
        OUTPUT ${page}
        COMMAND ${PROJECT_SOURCE_DIR}/scripts/build-page ${page}
        DEPENDS ${page_sources} ${CMAKE_CURRENT_LIST_DIR}/build.js ${CMAKE_CURRENT_LIST_DIR}/package-lock.json
        COMMENT "Bundling the page")
endif()
add_custom_command(
    OUTPUT page_code.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${page} -DOUTPUT=page_code.c -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS ${page} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
target_sources(core PRIVATE ${CMAKE_BINARY_DIR}/page_code.c)
