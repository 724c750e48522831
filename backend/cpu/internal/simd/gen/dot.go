package main

import (
	"slices"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

// dot is a way to multiply bytes in vectors. Each gets the kernels ByteTiles, ByteBlocks and ByteDepthwise, with its name.
type dot struct {
	name string
	on   vec.Target
	// load loads four bytes to be the quad of add.
	load func(k *vec.Kernel, m vec.Mem) vec.Vec
	// add adds to each lane of sum the products of its four weights with the quad.
	// NEON takes both as signed. On x86 one is unsigned.
	add func(k *vec.Kernel, sum, weights, quad vec.Vec, signedWeights bool)
	// saturates is whether a pair of those products must add up to an int16.
	saturates bool
	// addHalves adds to sum the products of lanes that fit an int16. It is nil if the target's plain kernel serves.
	addHalves func(k *vec.Kernel, sum, weights, x vec.Vec)
}

var dots = []dot{
	{
		name: "NEON", on: vec.NEON, load: (*vec.Kernel).Broadcast, add: dotByWidening,
		addHalves: func(k *vec.Kernel, sum, weights, x vec.Vec) {
			k.Word(0x4ea09400, "mla %v.4s, %v.4s, %v.4s", sum, x, weights)
		},
	},
	{
		name: "NEONDot", on: vec.NEON, load: (*vec.Kernel).Factor,
		add: func(k *vec.Kernel, sum, weights, quad vec.Vec, _ bool) {
			k.Word(0x4f80e000, "sdot %v.4s, %v.16b, %v.4b[0]", sum, weights, quad)
		},
	},
	{name: "AVX2", on: vec.AVX2, load: (*vec.Kernel).Broadcast, add: bySign(dotByPairs), saturates: true, addHalves: addHalves},
	{
		name: "AVXVNNI", on: vec.AVX2, load: (*vec.Kernel).Broadcast,
		add: bySign(func(k *vec.Kernel, sum, signed, unsigned vec.Vec) {
			k.Encoded(vec.Encoding{Mnemonic: "{vex} vpdpbusd", Prefix: 0x66, Opcode: 0x50, Fields: "rvm"}, sum, unsigned, signed)
		}),
	},
	{name: "AVX512", on: vec.AVX512, load: (*vec.Kernel).Broadcast, add: bySign(dotByPairs), saturates: true, addHalves: addHalves},
	{
		name: "AVX512VNNI", on: vec.AVX512, load: (*vec.Kernel).Broadcast,
		add: bySign(func(k *vec.Kernel, sum, signed, unsigned vec.Vec) {
			k.Raw("VPDPBUSD %v, %v, %v", signed, unsigned, sum)
		}),
		addHalves: func(k *vec.Kernel, sum, weights, x vec.Vec) { k.Raw("VPDPWSSD %v, %v, %v", weights, x, sum) },
	},
}

// bySign returns the add of a [dot] on x86.
func bySign(add func(k *vec.Kernel, sum, signed, unsigned vec.Vec)) func(*vec.Kernel, vec.Vec, vec.Vec, vec.Vec, bool) {
	return func(k *vec.Kernel, sum, weights, quad vec.Vec, signedWeights bool) {
		if signedWeights {
			add(k, sum, weights, quad)
		} else {
			add(k, sum, quad, weights)
		}
	}
}

func dotByWidening(k *vec.Kernel, sum, weights, quad vec.Vec, _ bool) {
	pairs := func(encoding uint32, text string) vec.Vec {
		return k.NEON(0x4e602800, "saddlp %v.4s, %v.8h", k.NEON(encoding, text, weights, quad))
	}
	low, high := pairs(0x0e20c000, "smull %v.8h, %v.8b, %v.8b"), pairs(0x4e20c000, "smull2 %v.8h, %v.16b, %v.16b")
	k.Set(sum, k.AddInt(sum, k.NEON(0x4ea0bc00, "addp %v.4s, %v.4s, %v.4s", low, high)))
}

func dotByPairs(k *vec.Kernel, sum, signed, unsigned vec.Vec) {
	ones := k.Data(slices.Repeat([]uint32{0x00010001}, k.Lanes())...)
	k.Raw("VPADDD %v, %[2]v, %[2]v", k.X86("VPMADDWD", ones, k.X86("VPMADDUBSW", signed, unsigned)), sum)
}

func addHalves(k *vec.Kernel, sum, weights, x vec.Vec) {
	k.Raw("VPADDD %v, %[2]v, %[2]v", k.X86("VPMADDWD", weights, x), sum)
}
