constexpr int step = 8;
