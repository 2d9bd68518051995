package com.example.shop.catalog;

import com.example.shop.Money;

public record Product(String sku, String name, Money price) {}
