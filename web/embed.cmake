# Writes the bytes of INPUT as a C array in OUTPUT.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "#include <stddef.h>\nconst unsigned char page_code[] = {${bytes}};\n"
                     "const size_t page_code_bytes = sizeof page_code;\n")
