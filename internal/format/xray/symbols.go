package xray

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/ianlancetaylor/demangle"
	"go.yaml.in/yaml/v3"

	"github.com/spanmark/spanmark/internal/format"
)

// symbols holds the names of functions by id, as the linker knows them.
type symbols map[uint32]string

// name returns a function's demangled name, or "" if it is not known.
func (s symbols) name(id uint32) string {
	// A short symbol can stand for a name of any length; this bounds it to 64 KiB.
	return strings.ToValidUTF8(demangle.Filter(s[id], demangle.LLVMStyle, demangle.MaxLength(16)), "\uFFFD")
}

// loadSymbols reads an ELF binary or the output of llvm-xray extract.
func loadSymbols(path string, maxBytes int64) (symbols, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("symbols: %w", err)
	}
	defer func() { _ = f.Close() }()

	var s symbols
	var magic [len(elf.ELFMAG)]byte
	_, err = f.ReadAt(magic[:], 0)
	if err == nil && string(magic[:]) == elf.ELFMAG {
		s, err = binarySymbols(f, maxBytes)
	} else {
		s, err = mapSymbols(f)
	}
	if err != nil {
		return nil, fmt.Errorf("symbols: %s: %w", path, err)
	}
	return s, nil
}

func mapSymbols(r io.Reader) (symbols, error) {
	const want = "want an ELF binary or the YAML of llvm-xray extract --symbolize"
	var sleds []struct {
		ID   uint32 `yaml:"id"`
		Name string `yaml:"function-name"`
	}
	if err := yaml.NewDecoder(r).Decode(&sleds); err != nil {
		return nil, fmt.Errorf("%s: %w", want, err)
	}
	s := symbols{}
	for i, sled := range sleds {
		if sled.ID == 0 {
			return nil, fmt.Errorf("%s: entry %d has no id", want, i+1)
		}
		// This is how llvm-xray spells a function that it could not name.
		if !strings.HasPrefix(sled.Name, "@(") {
			s[sled.ID] = sled.Name
		}
	}
	return s, nil
}

func binarySymbols(r io.ReaderAt, maxBytes int64) (symbols, error) {
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, err
	}
	section := f.Section("xray_instr_map")
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil, errors.New("no xray_instr_map section: give the binary that was built with -fxray-instrument")
	}
	if section.Size > uint64(maxBytes) {
		return nil, &format.LimitError{
			What: "the size in bytes of xray_instr_map", Max: maxBytes, Setting: format.SettingMaxBytes,
		}
	}
	sleds, err := section.Data()
	if err != nil {
		return nil, fmt.Errorf("xray_instr_map: %w", err)
	}
	names, err := functionNames(f)
	if err != nil {
		return nil, err
	}
	s := symbols{}
	for i, address := range functionAddresses(f, section.Addr, sleds) {
		s[uint32(i+1)] = names[address]
	}
	return s, nil
}

// functionAddresses lists the instrumented functions in the order of their ids.
// An entry takes four words: the addresses of the sled and its function, then a
// byte each for kind, flag and version.
func functionAddresses(f *elf.File, base uint64, sleds []byte) []uint64 {
	word, read := 8, f.ByteOrder.Uint64
	if f.Class == elf.ELFCLASS32 {
		word, read = 4, func(b []byte) uint64 { return uint64(int32(f.ByteOrder.Uint32(b))) }
	}
	var addresses []uint64
	for at := 0; at+4*word <= len(sleds); at += 4 * word {
		address := read(sleds[at+word:])
		if version := sleds[at+2*word+2]; version >= 2 {
			address += base + uint64(at+word) // It is relative to its own field.
		}
		if n := len(addresses); n == 0 || addresses[n-1] != address {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func functionNames(f *elf.File) (map[uint64]string, error) {
	table, err := f.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		table, err = f.DynamicSymbols()
	}
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return nil, err
	}
	names := make(map[uint64]string, len(table))
	for _, sym := range table {
		if elf.ST_TYPE(sym.Info) == elf.STT_FUNC && sym.Section != elf.SHN_UNDEF {
			names[sym.Value] = sym.Name
		}
	}
	return names, nil
}
