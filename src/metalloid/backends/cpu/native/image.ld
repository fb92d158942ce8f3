/* Lays out an image: code and constants that work at any page-aligned address, with no loader. */
ENTRY(mtl_entry)

SECTIONS {
    . = 0;
    .text : { KEEP(*(.text.entry)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.plt) }
    .data : { *(.data .data.* .bss .bss.* .tdata .tdata.* .tbss .tbss.* COMMON) }
    .rela.dyn : { *(.rela.dyn) }
    /DISCARD/ : { *(.eh_frame .comment .note.* .dynamic .dynsym .dynstr .hash .gnu.hash) }
}

ASSERT(mtl_entry == 0, "mtl_entry must come first, in the section .text.entry")
ASSERT(SIZEOF(.data) == 0, "an image cannot hold writable data")
ASSERT(SIZEOF(.rela.dyn) == 0, "an image cannot hold absolute addresses")
