# What `cmake --install` and every package put beside the program.
include(GNUInstallDirs)
set(TRACELODE_PYTHON_DIR ${CMAKE_INSTALL_DATADIR}/tracelode/python CACHE STRING
    "Where under the prefix the Python package goes; empty to leave it out")

install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
if(TRACELODE_PYTHON_DIR)
    install(DIRECTORY python/tracelode DESTINATION ${TRACELODE_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)
endif()

# The program writes these itself, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING AND NOT TRACELODE_SANITIZE)
    set(TRACELODE_ZSH_DIR zsh/site-functions CACHE STRING "Where under the data folder zsh looks for completions")
    set(share ${CMAKE_BINARY_DIR}/share)
    add_custom_command(
        TARGET tracelode POST_BUILD
        COMMAND ${CMAKE_COMMAND} -E remove_directory ${share}
        COMMAND tracelode help --man ${share}/man1
        COMMAND tracelode completion bash >${share}/tracelode
        COMMAND tracelode completion zsh >${share}/_tracelode
        COMMAND tracelode completion fish >${share}/tracelode.fish)
    install(DIRECTORY ${share}/man1 DESTINATION ${CMAKE_INSTALL_MANDIR})
    install(FILES ${share}/tracelode DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    install(FILES ${share}/_tracelode DESTINATION ${CMAKE_INSTALL_DATADIR}/${TRACELODE_ZSH_DIR})
    install(FILES ${share}/tracelode.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()
