/* With no .note.GNU-stack section, the linker asks for an executable stack. */
.text
unmarked:
  ret
