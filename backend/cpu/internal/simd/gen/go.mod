module github.com/tenon/tenon/backend/cpu/internal/simd/gen

go 1.26.0
